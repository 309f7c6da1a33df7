"""Layer classes by type and fork."""

import pytest

from pycaffe_lite.core.registry import Registry
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.fork_table import BVLC, DEFAULTS, FORKS, SSD
from pycaffe_lite.layer_types import REGISTRY


def test_a_type_and_fork_register_once():
    registry = Registry()
    registry.add("Normalize", SSD, "first")
    with pytest.raises(DefinitionError, match='"Normalize" of ssd is registered twice'):
        registry.add("Normalize", SSD, "second")
    assert registry.built_in() == {("Normalize", SSD): "first"}


def test_the_dialects_know_every_type_that_has_several_classes():
    for kind in REGISTRY:
        in_table = {fork for fork, row in FORKS.items() if kind in {*row.meanings, *row.extends}}
        in_table.add(DEFAULTS.get(kind, BVLC))
        forks = set(REGISTRY.forks(kind))
        assert in_table - {BVLC} == (forks - {BVLC} if len(forks) > 1 else set()), kind


def test_each_layer_of_a_fork_names_its_fork():
    for (kind, fork), layer in REGISTRY.built_in().items():
        assert (fork != BVLC) == (".forks." in layer.__module__), kind
