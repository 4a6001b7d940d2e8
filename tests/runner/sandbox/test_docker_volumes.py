import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest
from projects import base_image

from fairtrial.images import engine
from fairtrial.images.environment import Runtime
from fairtrial.runner.sandbox.docker_volumes import runtime_volume


@pytest.mark.docker
def test_processes_that_race_agree_on_one_full_volume_and_replace_a_removed_one():
    api, tag = engine.connect(), secrets.token_hex(4)
    api.tag(base_image(), "volume-test", tag)
    runtime = Runtime(f"volume-test:{tag}", "/usr/share/doc")

    def volumes():
        found = api.volumes({"label": f"{engine.RUNTIME_LABEL}={runtime.image}"})["Volumes"]
        return [each["Name"] for each in found]

    try:
        with ThreadPoolExecutor(3) as pool:
            (name,) = set(pool.map(lambda _: runtime_volume(api, runtime, {}), range(3)))
        assert len(volumes()) == 2 and name in volumes()
        api.remove_volume(name)
        assert runtime_volume(api, runtime, {}) in set(volumes()) - {name}
    finally:
        for each in volumes():
            api.remove_volume(each)
        api.remove_image(runtime.image)
