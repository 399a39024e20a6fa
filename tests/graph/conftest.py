import networkx as nx
import pytest

from textmetrics.graph import ConceptGraph

PETS = """\
IsA	dog	animal	2.0
RelatedTo	animal	dog	0.1
IsA	cat	animal
Antonym	dog	cat	0.5	ignored
AtLocation	animal	zoo
HasA	zoo	ice_cream	1
RelatedTo	glacé	ice_cream
RelatedTo	island	sea
Synonym	alone	alone
"""


@pytest.fixture
def pets_file(tmp_path):
    path = tmp_path / "pets.tsv"
    path.write_text(PETS, encoding="utf-8")
    return path


@pytest.fixture
def pets(pets_file, tmp_path):
    return ConceptGraph.build(pets_file, tmp_path / "store")


SHAPES = {
    "hubs": lambda: nx.barabasi_albert_graph(400, 2, seed=1),
    "dense": lambda: nx.gnp_random_graph(90, 0.4, seed=2),
    "scattered": lambda: nx.gnm_random_graph(300, 290, seed=3),
    "path": lambda: nx.path_graph(70),
    "grid": lambda: nx.convert_node_labels_to_integers(nx.grid_2d_graph(14, 14)),
    "star": lambda: nx.star_graph(500),
    "no edges": lambda: nx.empty_graph(5),
}


@pytest.fixture(params=SHAPES)
def peer(request):
    """A networkx graph of each awkward shape, with named nodes."""
    return nx.relabel_nodes(SHAPES[request.param](), "t{}".format)
