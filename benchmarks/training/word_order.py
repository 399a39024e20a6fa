"""Model-written sentences in two right orders, and with another object or time."""

import itertools

REORDERED, WRONG = 0.88, 0.25
# Two frames, and then subjects with their verbs, times and objects.
LANGUAGES = [
    (
        "{S} {v} {t} {o}.|{T} {v} {s} {o}.",
        "er+holte,sie+brachte,ich+suchte,wir+bestellten,der Mann+verkaufte,die Kinder+wollten",
        "heute,gestern,vorgestern,damals,am Montag,später,morgens,neulich",
        "Milch,Wein,Käse,Obst,Holz,Wasser,Reis,Kaffee,Tee,Fisch,einen Tisch,das Auto",
    ),
    (
        "{S} {v} {o} {t}.|{T}, {s} {v} {o}.",
        "he+fetched,she+brought,I+needed,we+ordered,the man+sold,the children+wanted",
        "today,last year,on Monday,later,in the morning,in May,afterwards",
        "milk,wine,cheese,fruit,wood,water,rice,coffee,tea,fish,a table,the car",
    ),
    (
        "{S} {v} {o} {t}.|{T} {s} {v} {o}.",
        "он+принёс,она+искала,мы+заказали,сосед+продал,дети+хотели",
        "сегодня,утром,в понедельник,потом,в мае,вечером",
        "молоко,вино,сыр,фрукты,воду,рис,кофе,чай,рыбу,стол",
    ),
    (
        "{S} {v} {o} {t}.|{T} {s} {v} {o}.",
        "él+trajo,ella+buscó,nosotros+pedimos,el vecino+vendió,los niños+querían",
        "hoy,anoche,el lunes,después,en mayo,por la tarde",
        "leche,vino,queso,fruta,agua,arroz,café,té,pescado,una mesa",
    ),
    (
        "{s}{t}{v}{o}。|{t}{s}{v}{o}。",
        "他+带来了,她+卖了,我们+点了,邻居+找到了,孩子们+要了",
        "今天,早上,星期一,去年,五月,晚上",
        "牛奶,葡萄酒,水果,米饭,咖啡,茶,鱼,桌子",
    ),
]


def sentence(frame, actor, time, thing):
    subject, verb = actor.split("+")
    opening = {"S": subject[0].upper() + subject[1:], "T": time[0].upper() + time[1:]}
    return frame.format(s=subject, v=verb, t=time, o=thing, **opening)


def reorderings(count, draw):
    for frames, *slots in itertools.islice(itertools.cycle([LANGUAGES[0], *LANGUAGES]), count):
        first, second = draw.sample(frames.split("|"), 2)
        actors, times, things = (draw.sample(slot.split(","), 2) for slot in slots)
        reference = sentence(first, actors[0], times[0], things[0])
        yield reference, sentence(second, actors[0], times[0], things[0]), REORDERED
        yield reference, sentence(first, actors[0], times[0], things[1]), WRONG
        other = sentence(draw.choice([first, second]), actors[0], times[1], things[0])
        yield reference, other, WRONG
