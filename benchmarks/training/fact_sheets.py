"""Model-written kinds of thing, from which short sources and marked answers are made by rule.

True and false claims have the same wording, so that only the source can tell them apart.
"""

import json

CITIES = "Lyon Porto Leeds Osaka Denver Turin Ghent Perth Quito Bergen Austin Pune"
DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday"
# For each kind: names, and facts as a field's name, its values, and ways to say it.
KINDS = {
    "plan": (
        "Starter Standard Plus Team Family Premium Lite Business",
        ("Price", "${} a month", "costs {}|is priced at {}|is available for {}"),
        ("Seats", "{} users", "allows {}|covers up to {}|supports {}"),
        ("Trial", "{} days", "has a trial of {}|can be tried for {}"),
    ),
    "laptop": (
        "Aero Nova Slate Vega Orbit Flex Titan",
        ("Memory", "{} GB", "has {} of memory|comes with {} of RAM"),
        ("Battery", "{} hours", "lasts {}|runs for {} on a charge"),
        ("Price", "€{}9", "costs {}|sells for {}"),
    ),
    "hotel": (
        "Riverside Alder Regent Harbour Linden Marlow",
        ("City", CITIES, "is in {}|is located in {}"),
        ("Rooms", "{} rooms", "has {}|offers {}"),
        ("Rate", "£{} per night", "charges {}|costs {}"),
    ),
    "course": (
        "Algebra Drawing History Python Biology Spanish",
        ("Day", DAYS, "meets on {}|takes place every {}"),
        ("Length", "{} weeks", "lasts {}|runs for {}"),
        ("Teacher", "Okafor Lindqvist Haddad Tanaka Moreau Silva", "is taught by {}|is led by {}"),
    ),
    "account": (
        "Saver Everyday Youth Gold Classic Student",
        ("Interest", "{}%", "pays {} interest|earns an interest of {}"),
        ("Fee", "${} per year", "has a fee of {}|costs {}"),
        ("Notice", "{} days", "requires a notice of {}|needs {} of notice"),
    ),
    "trail": (
        "Ridge Lakeside Summit Valley Forest Coastal",
        ("Distance", "{} km", "is {} long|covers {}"),
        ("Climb", "{}0 metres", "climbs {}|gains {} in height"),
        ("Start", CITIES, "starts in {}|begins in {}"),
    ),
    "clinic": (
        "Northgate Central Eastside Parkview Hillcrest",
        ("Founded", "19{}", "opened in {}|was founded in {}"),
        ("Staff", "{} nurses", "employs {}|has {}"),
        ("Closed", DAYS, "is closed on {}|does not open on {}"),
    ),
    "package": (
        "Express Economy Priority Overnight Regular",
        ("Weight", "{} kg", "takes up to {}|has a limit of {}"),
        ("Discount", "{}%", "gives a discount of {}|saves {}"),
        ("Charge", "${}.50", "costs {}|is charged at {}"),
    ),
}


def values(form, count, draw):
    if "{}" not in form:
        return draw.sample(form.split(), count)
    return [
        form.format(n) for n in draw.sample(range(10, 99) if "19" in form else range(2, 60), count)
    ]


def table(kind, fields, rows):
    lines = [[kind.title(), *fields], ["---"] * (1 + len(fields)), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def sheet(draw):
    """A source, an answer, and the answer's faulty spans."""
    kind = draw.choice(list(KINDS))
    names, *facts = KINDS[kind]
    names, facts = draw.sample(names.split(), draw.randint(2, 3)), draw.sample(facts, 3)
    # Each fact has one value to spare, which no thing has.
    columns = [values(form, len(names) + 1, draw) for _, form, _ in facts]
    fields, rows = [fact[0] for fact in facts], list(zip(names, *columns, strict=False))

    def said(fact, value):
        return draw.choice(facts[fact][2].split("|")).format(value)

    form = draw.random()
    if form < 0.7:
        source = " ".join(
            f"The {name} {kind} {said(0, a)} and {said(1, b)}. It {said(2, c)}."
            for name, a, b, c in rows
        )
    elif form < 0.85:
        source = json.dumps(
            [dict(zip([kind, *fields], row, strict=True)) for row in rows], ensure_ascii=False
        )
    else:
        source = table(kind, fields, rows)

    fact, stated = draw.randrange(3), []
    for at, name in enumerate(names):
        wrong = draw.choice(columns[fact][:at] + columns[fact][at + 1 :])
        stated.append((name, f"\0{wrong}\0" if draw.random() < 0.4 else columns[fact][at]))
    answer = draw.choice(
        [
            *[" ".join(f"The {name} {kind} {said(fact, v)}." for name, v in stated)] * 2,
            *["\n".join(f"- **{name}** {said(fact, v)}." for name, v in stated)] * 2,
            "\n\n".join(f"### {name} {kind}\n- {fields[fact]}: {v}" for name, v in stated),
            table(kind, [fields[fact]], stated),
        ]
    )
    parts = answer.split("\0")
    ends = [len("".join(parts[: at + 1])) for at in range(len(parts) - 1)]
    spans = list(zip(ends[::2], ends[1::2], strict=True))
    return {"source": source, "candidate": "".join(parts), "spans": spans}
