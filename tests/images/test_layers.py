"""What a layer's key and id depend on, and where the base image comes from."""

import pytest

from fairtrial.errors import InfrastructureError, TaskError
from fairtrial.images import layers
from fairtrial.images.docker_layers import DockerLayers
from fairtrial.images.environment import Image
from fairtrial.images.layers import Layer
from fairtrial.images.local_layers import LocalLayers


@pytest.mark.parametrize("changed", ["run.sh", "dated_index.py"])
def test_a_key_covers_the_programs_that_build_the_layer(monkeypatch, changed):
    before, script = Layer("toolchain", None).key, layers.script
    if changed == "run.sh":
        monkeypatch.setattr(layers, "script", lambda name: script(name) + ":" * (name == "run"))
    else:
        programs = layers._programs()
        monkeypatch.setattr(
            layers, "_programs", lambda: programs | {changed: programs[changed] * 2}
        )
    assert Layer("toolchain", None).key != before


@pytest.mark.isolated
def test_a_local_layer_that_is_built_again_has_a_new_id(tmp_path):
    store, layer = LocalLayers(tmp_path), Layer("tools", None)
    first = store.build(layer, store.base())
    assert store.find(layer) == first
    store.remove(first)
    assert store.build(layer, store.base()).id != first.id


@pytest.mark.docker
@pytest.mark.parametrize(
    ("pull", "build", "bootstraps"),
    [
        (InfrastructureError("dial tcp: connection refused"), None, True),
        (InfrastructureError("toomanyrequests"), None, False),
        (TaskError("image", "manifest unknown"), None, False),
        (None, InfrastructureError("Temporary failure resolving"), False),
        (None, TaskError("install", "the base layer failed"), False),
    ],
)
def test_debootstrap_is_only_for_when_no_registry_answers(
    tmp_path, monkeypatch, caplog, pull, build, bootstraps
):
    def ending_in(error):
        def step(*arguments, **options):
            if error:
                raise error
            return Image("debian", "1")

        return step

    store = DockerLayers(tmp_path)
    monkeypatch.setenv("FAIRTRIAL_BASE_FROM", "never-pulled")
    monkeypatch.setattr(store, "find", lambda layer: None)
    monkeypatch.setattr(store, "_pull", ending_in(pull))
    monkeypatch.setattr(store, "build", ending_in(build))
    monkeypatch.setattr(store, "_bootstrap", lambda: caplog.text)
    if bootstraps:
        assert "No registry answered (dial tcp" in store.base()
    else:
        with pytest.raises(InfrastructureError, match=str(pull or build).split(": ")[-1]):
            store.base()
