import subprocess
import sys
import textwrap

import pytest

from elefant.core import Kernel, Named, registry
from elefant.core.catalogue import Registry
from elefant.core.component import resolve


class Mine(Kernel):
    def __init__(self, power=1.0):
        self.power = power

    def block(self, X1, X2):
        return (X1 @ X2.T) ** self.power


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays out a distribution whose plugin module has the given source."""

    def lay_out(name, source, core=">=0.1"):
        module = f"{name}_{tmp_path.name}"
        (tmp_path / f"{module}.py").write_text(textwrap.dedent(source))
        info = tmp_path / f"{name}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(
            f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"
            f"Requires-Dist: elefant-core[models]{core}\n"
        )
        (info / "entry_points.txt").write_text(f"[elefant]\n{name} = {module}\n")
        monkeypatch.syspath_prepend(tmp_path)

    return lay_out


def offering(components):
    return f"""
        from elefant.core import hookimpl

        @hookimpl
        def elefant_components():
            return {components!r}
    """


def test_a_script_registers_and_creates_its_own_class():
    own = Registry()
    own.register("kernel", "mine", Mine)
    assert "mine" in own.names("kernel")
    assert own.create("kernel", "mine", power=2.0).power == 2.0


def test_a_script_cannot_take_a_plugins_name():
    with pytest.raises(ValueError, match="belongs to elefant-kernels"):
        Registry().register("kernel", "gauss", Mine)


def test_an_unknown_name_or_kind_suggests_close_ones():
    with pytest.raises(LookupError, match="did you mean 'gauss'"):
        registry.get("kernel", "Gaus")
    with pytest.raises(LookupError, match="did you mean 'kernel'"):
        registry.names("kernels")


def test_a_known_name_that_is_not_installed_says_where_it_is(monkeypatch):
    monkeypatch.setattr("importlib.metadata.entry_points", lambda group: [])
    with pytest.raises(LookupError, match="comes with elefant-svm, which is not installed"):
        Registry().get("model", "svc")


def test_a_plugin_may_add_a_kind(install):
    install("stranger", offering({"flavour": {"plain": "fractions:Fraction"}}))
    own = Registry()
    assert "flavour" in own.kinds()
    assert own.create("flavour", "plain", numerator=3) == 3


def test_a_broken_plugin_is_reported_and_leaves_the_rest_working(install):
    install("broken", "import a_module_that_is_missing")
    own = Registry()
    with pytest.warns(UserWarning, match="broken failed to load.*a_module_that_is_missing"):
        assert own.get("model", "svc").__name__ == "SVC"
    with pytest.raises(LookupError, match="broken failed to load"):
        own.get("kernel", "from-the-broken-one")


def test_a_plugin_for_another_core_is_refused(install):
    install("future", offering({"kernel": {"new": "fractions:Fraction"}}), core=">=7,<8")
    with pytest.warns(UserWarning, match=r"future needs elefant-core>=7,<8, but 0\.\d"):
        assert "new" not in Registry().names("kernel")


def test_a_class_that_fails_to_import_names_its_distribution(install):
    install("stranger", offering({"kernel": {"lost": "nowhere_at_all:Lost"}}))
    with pytest.raises(LookupError, match="'lost' of stranger failed to import"):
        Registry().get("kernel", "lost")


def test_two_claims_on_a_name_break_only_that_name(install):
    install("rival", offering({"kernel": {"gauss": "fractions:Fraction"}}))
    own = Registry()
    with pytest.raises(LookupError, match=r"claimed by .*rival"):
        own.get("kernel", "gauss")
    assert own.get("kernel", "laplace").__name__ == "LaplaceKernel"


def test_listing_names_imports_no_implementation():
    script = """
        import sys
        from elefant.core import registry
        assert "svc" in registry.names("model")
        print([m for m in ("elefant.svm", "scipy", "sklearn") if m in sys.modules])
    """
    output = subprocess.check_output([sys.executable, "-c", textwrap.dedent(script)], text=True)
    assert output.strip() == "[]"


def test_a_name_with_parameters_resolves_to_an_object():
    assert resolve("kernel", Named("kernel", "polynomial", degree=5), Kernel).degree == 5
    with pytest.raises(TypeError, match="registered name or a Kernel instance"):
        resolve("kernel", Mine, Kernel)
    with pytest.raises(ValueError, match="no parameter 'gamma'; its parameters are: scale"):
        Named("kernel", "gauss").set_params(gamma=1)
