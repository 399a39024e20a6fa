import pytest

from textmetrics import _native


@pytest.fixture(params=_native.isa_levels())
def isa(request):
    """Runs the test once at each instruction-set level that this CPU has."""
    before = _native.isa()
    _native.set_isa(request.param)
    yield request.param
    _native.set_isa(before)
