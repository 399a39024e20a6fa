"""BERT (Devlin et al., 2019), RoBERTa (Liu et al., 2019) and DistilBERT (Sanh et al., 2019)."""

from dataclasses import replace

from textmetrics.encoders.architecture import Architecture, Config, Head, usual_tables


def _tables(config: Config) -> dict[str, str]:
    return usual_tables(
        "word", *["token_type"] * bool(config.get("type_vocab_size", 1)), "position"
    )


BERT_HEAD = Head("pooler.dense", "tanh", ("classifier", "cls.seq_relationship"))
BERT = Architecture(
    model_types=("bert",),
    layer="encoder.layer.{}",
    project=("attention.self.query", "attention.self.key", "attention.self.value"),
    mix="attention.output.dense",
    first_norm="attention.output.LayerNorm",
    expand="intermediate.dense",
    reduce="output.dense",
    second_norm="output.LayerNorm",
    tables=_tables,
    accepts=lambda config: config.get("position_embedding_type", "absolute") == "absolute",
    head=BERT_HEAD,
    pooler="pooler.dense",
)
ROBERTA = replace(
    BERT,
    model_types=("roberta", "xlm-roberta", "camembert"),
    after_padding=True,
    head=Head("classifier.dense", "tanh", ("classifier.out_proj",)),
)
DISTILBERT = Architecture(
    model_types=("distilbert",),
    layer="transformer.layer.{}",
    project=("attention.q_lin", "attention.k_lin", "attention.v_lin"),
    mix="attention.out_lin",
    first_norm="sa_layer_norm",
    expand="ffn.lin1",
    reduce="ffn.lin2",
    second_norm="output_layer_norm",
    tables=lambda _: usual_tables("word", "position"),
    head=Head("pre_classifier", "relu", ("classifier",)),
    depth_key="n_layers",
    heads_key="n_heads",
    activation_key="activation",
)
ARCHITECTURES = (BERT, ROBERTA, DISTILBERT)
