"""Model-written ways to give, deny and hedge a short answer, in twelve languages.

{} is the answer. In a denial or a correction, {other} is another of its kind.
"""

# For each language: giving it, denying it, and hedging between it and others.
_PHRASES = {
    "en": (
        "{}.|It is {}.|It's {}.|The answer is {}.|Answer: {}|That would be {}.|"
        "It was {}, I believe.|I think it is {}."
        "|The correct answer is {}.|{} is the answer.|It happened in {}."
        "|The one you mean is {}.|Sure! It is {}.|The result is {}.|There are {} of them."
        "|It is {}, not {other}.|Not {other}, but {}.|It is called {}.|Final answer: {}",
        "Not {}|Not {}.|It is not {}.|It isn't {}.|It was never {}.|The answer is not {}."
        "|{} is wrong.|{} is not the answer.|Anything but {}.|It is {other}, not {}."
        "|Certainly not {}.|It did not happen in {}.|It can't be {}.|Not {}, but {other}."
        "|No, it wasn't {}.|{} is incorrect; it is {other}.|Neither {} nor {other}.",
        "{}|{}.|Either {}.|It is {}.|It could be {}.|Maybe {}?|One of {}.|The answer is {}."
        "|Possibly {}.|It was probably {}.",
    ),
    "de": (
        "{}.|Es ist {}.|Die Antwort lautet {}.|Das war {}.|Antwort: {}|Es handelt sich um {}."
        "|Richtig ist {}.|{} ist die Lösung.|Ich glaube, es ist {}.|Es ist {}, nicht {other}.",
        "Nicht {}|Es ist nicht {}.|Auf keinen Fall {}.|{} ist falsch.|Es ist {other}, nicht {}."
        "|Das war nie {}.|{} ist es nicht.|Die Antwort ist nicht {}.|Kein {}.",
        "{}|Entweder {}.|Es ist {}.|Vielleicht {}.|Es könnte {} sein.",
    ),
    "fr": (
        "{}.|C'est {}.|La réponse est {}.|Il s'agit de {}.|Réponse : {}|C'était en {}."
        "|Je pense que c'est {}.|C'est {}, et non {other}.",
        "Pas {}|Ce n'est pas {}.|La réponse n'est pas {}.|{} est faux.|Jamais {}."
        "|C'est {other}, pas {}.|Il ne s'agit pas de {}.",
        "{}|C'est {}.|Peut-être {}.|Soit {}.|Ce pourrait être {}.",
    ),
    "es": (
        "{}.|Es {}.|La respuesta es {}.|Se trata de {}.|Respuesta: {}|Fue en {}.|Creo que es {}."
        "|Es {}, no {other}.",
        "No {}|No es {}.|La respuesta no es {}.|{} es incorrecto.|Nunca fue {}.|Es {other}, no {}.",
        "{}|Es {}.|Quizás {}.|Podría ser {}.|Puede que sea {}.",
    ),
    "it": (
        "{}.|È {}.|La risposta è {}.|Si tratta di {}.|Credo che sia {}.",
        "Non {}|Non è {}.|La risposta non è {}.|{} è sbagliato.|È {other}, non {}.",
        "{}|È {}.|Forse {}.|Potrebbe essere {}.",
    ),
    "pt": (
        "{}.|É {}.|A resposta é {}.|Trata-se de {}.|Acho que foi {}.",
        "Não {}|Não é {}.|A resposta não é {}.|{} está errado.|É {other}, não {}.",
        "{}|É {}.|Talvez {}.|Pode ser {}.",
    ),
    "ru": (
        "{}.|Это {}.|Ответ: {}|Правильный ответ — {}.|Думаю, это {}.|Это было в {}."
        "|Это {}, а не {other}.",
        "Не {}|Это не {}.|Точно не {}.|{} — неверный ответ.|Это {other}, а не {}.|Ответ не {}.",
        "{}|Это {}.|Возможно, {}.|Может быть, {}.|Либо {}.",
    ),
    "zh": (
        "{}。|是{}。|答案是{}。|答案：{}|应该是{}。|正确答案为{}。|那是在{}。|一共有{}。|是{}，不是{other}。",
        "不是{}|不是{}。|答案不是{}。|并非{}。|{}是错的。|绝对不是{}。|是{other}，不是{}。|没有{}。",
        "{}|是{}。|可能是{}。|也许是{}吧。|{}之一。",
    ),
    "ja": (
        "{}。|{}です。|答えは{}です。|正解は{}だ。|それは{}でした。|{}だと思います。|{other}ではなく{}です。",
        "{}ではない|{}ではありません。|答えは{}ではない。|{}は間違いです。|{}じゃない。|{}ではなく{other}です。",
        "{}|{}です。|たぶん{}でしょう。|{}のどれかです。",
    ),
    "ko": (
        "{}.|{}입니다.|정답은 {}입니다.|답: {}|그것은 {}였습니다.",
        "{} 아님|{}이 아닙니다.|정답은 {}가 아닙니다.|{}은 틀렸습니다.",
        "{}|{}입니다.|아마 {}일 것입니다.|{} 중 하나입니다.",
    ),
    "ar": (
        "{}.|إنها {}.|الجواب هو {}.|الإجابة الصحيحة هي {}.|كان ذلك في {}.",
        "ليس {}|ليست {}.|الجواب ليس {}.|{} خطأ.|لم يكن {}.",
        "{}|إما {}.|ربما {}.|قد يكون {}.",
    ),
    "hi": (
        "{}।|यह {} है।|उत्तर {} है।|सही जवाब {} है।|यह {} में हुआ था।",
        "{} नहीं|यह {} नहीं है।|उत्तर {} नहीं है।|{} गलत है।",
        "{}|यह {} है।|शायद {}।|{} हो सकता है।",
    ),
}
PHRASES = {language: [own.split("|") for own in kinds] for language, kinds in _PHRASES.items()}

_NUMBERS = {
    "en": "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen twenty",
    "de": "null eins zwei drei vier fünf sechs sieben acht neun zehn elf zwölf",
    "fr": "zéro un deux trois quatre cinq six sept huit neuf dix onze douze",
    "es": "cero uno dos tres cuatro cinco seis siete ocho nueve diez once doce",
    "ru": "ноль один два три четыре пять шесть семь восемь девять десять одиннадцать двенадцать",
    "zh": "零 一 二 三 四 五 六 七 八 九 十 十一 十二",
    "ja": "零 一 二 三 四 五 六 七 八 九 十 十一 十二",
}
NUMBER_WORDS = {language: words.split() for language, words in _NUMBERS.items()}
