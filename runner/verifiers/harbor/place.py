"""A task's environment, resolved for this run: its image, variables, limits and sidecars."""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass

from fairtrial.errors import TaskError
from fairtrial.images.builder import Builder
from fairtrial.images.dockerfile import Dockerfile
from fairtrial.images.environment import Image
from fairtrial.images.layers import Layer
from fairtrial.runner.config.permissions import Permissions
from fairtrial.runner.sandbox.protocol import Backend
from fairtrial.runner.sandbox.sidecars import Service
from fairtrial.runner.verifiers.harbor.compose import MAIN, Project
from fairtrial.suites.formats.harbor.task import Site

_TEMPLATE = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}", re.DOTALL)


@dataclass(frozen=True)
class Place:
    site: Site
    image: Image
    # What the image is made from, and every layer that was built for this place.
    source: Layer | Image
    layers: tuple[Layer, ...]
    main: Service
    sidecars: tuple[Service, ...]

    @property
    def workdir(self) -> str:
        return self.site.table.workdir or self.main.workdir or self.image.defaults.workdir or "/"

    @property
    def neighbours(self) -> list[str]:
        return [name for service in self.sidecars for name in service.names]


def resolve(site: Site, builder: Builder, backend: Backend, allowed: Permissions) -> Place:
    env, gpus = filled_in(site.table.env, allowed), site.table.gpus or 0
    project = Project(site, env, allowed)
    services = {name: project.service(name) for name in project.start_order()}
    main = services.pop(MAIN)
    main = dataclasses.replace(main, env={**main.env, **env}, gpus=main.gpus or gpus)
    if main.gpus and not backend.has_gpus:
        kinds = f" ({' or '.join(site.table.gpu_types)})" if site.table.gpu_types else ""
        raise TaskError("suite", f"it needs a GPU{kinds}, and this backend has none")
    if (services or main.host_config) and not backend.capabilities.compose:
        wanted = ", ".join(services or main.host_config)
        raise TaskError("suite", f"its Compose file needs the Docker backend, for {wanted}")

    def source_of(origin: str | Dockerfile) -> Layer | Image:
        return builder.named(origin) if isinstance(origin, str) else builder.dockerfile(origin)

    def image_of(source: Layer | Image) -> Image:
        return builder.image(source) if isinstance(source, Layer) else source

    sources = {name: source_of(project.origin(name)) for name in (MAIN, *services)}
    return Place(
        site,
        image_of(sources[MAIN]),
        sources[MAIN],
        tuple(each for each in sources.values() if isinstance(each, Layer)),
        main,
        tuple(
            dataclasses.replace(service, image=image_of(sources[name]).ref)
            for name, service in services.items()
        ),
    )


def filled_in(table: Mapping[str, str], allowed: Permissions) -> dict[str, str]:
    """A value that is wholly `${NAME}` comes from the host, if the user has allowed that."""
    filled = dict(table)
    for key, value in table.items():
        if template := _TEMPLATE.fullmatch(value):
            filled[key] = allowed.variable(template[1], template[2])
    return filled
