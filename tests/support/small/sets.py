"""The set-level metrics, with settings that three rows are enough for."""


def fbd(tiny_model, folder):
    return {"encoder": tiny_model("bert")}


def adversarial(tiny_model, folder):
    return {"encoder": tiny_model("bert"), "folds": 2}


def huse(tiny_model, folder):
    return {"neighbors": 3}
