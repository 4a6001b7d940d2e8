import pytest

from fairtrial.images.dockerfile import Dockerfile, ImageMap
from fairtrial.suites.bundle import Bundle


@pytest.mark.parametrize(
    ("entry", "ref", "mapped"),
    [
        ("ubuntu:24.04=mine:1", "docker.io/library/ubuntu:24.04", "mine:1"),
        ("ubuntu:24.04=mine:1", "ubuntu:22.04", "ubuntu:22.04"),
        ("python=mine", "python:3.12-slim", "mine:3.12-slim"),
        ("python=mine:1", "python", "mine:1"),
        ("python=mine", "python-extra:1", "python-extra:1"),
        ("docker.io=mirror.test:5000/hub", "redis:7", "mirror.test:5000/hub/library/redis:7"),
        ("team/=mirror.test/team/", "team/app:1", "mirror.test/team/app:1"),
        ("one.test/a=two.test", "one.test/ab/c:1", "one.test/ab/c:1"),
    ],
)
def test_an_image_is_mapped_by_its_name_or_a_whole_prefix(entry, ref, mapped):
    assert ImageMap([entry])(ref) == mapped


def test_only_outside_images_are_bases(tmp_path):
    lines = [
        "ARG TAG=3.12",
        "from --platform=linux/amd64 python:${TAG} AS build",
        "RUN python <<END\nfrom os import path\nEND",
        "RUN echo select \\\n  from users",
        "FROM build",
        "COPY --from=build /a /a",
        "COPY --from=tools.test/uv:1 /uv /uv",
    ]
    (tmp_path / "Dockerfile").write_text("\n".join(lines))
    dockerfile = Dockerfile(Bundle(tmp_path), image_map=ImageMap(["python=mine"]))
    assert sorted(dockerfile.bases) == ["mine:3.12", "tools.test/uv:1"]
