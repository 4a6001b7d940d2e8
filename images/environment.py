"""What the image layer hands to the runner."""

from dataclasses import dataclass, field

WORKDIR = "/testbed"
PRIVATE_DIR = "/opt/fairtrial/private"
PYTHON_DIR = "/opt/fairtrial/python"
TOOLS_DIR = "/opt/fairtrial/languages"
CACHES_DIR = "/opt/fairtrial/caches"
RUNTIMES_DIR = "/opt/fairtrial/runtimes"


@dataclass(frozen=True)
class ImageDefaults:
    """What a container gets from its image, unless it is told otherwise."""

    user: str = ""
    workdir: str = ""
    entrypoint: tuple[str, ...] = ()


@dataclass(frozen=True)
class Image:
    ref: str
    id: str
    size: int = 0
    architecture: str | None = None
    defaults: ImageDefaults = field(default=ImageDefaults(), compare=False)


@dataclass(frozen=True)
class Environment:
    """What a backend needs to open a task's sandbox with its starting workspace."""

    # A reference that the backend can start: an image, or a folder for the local backend.
    image: str
    # Changes whenever the image's content does.
    image_id: str
    workdir: str = WORKDIR
    as_of: str | None = None
    # Bash code for each new sandbox, where the workspace is not in the image, and its input.
    prelude: str = ""
    prelude_input: bytes = b""
    # The prebuilt image that this one seals.
    source: Image | None = None


@dataclass(frozen=True)
class RuntimeRecipe:
    """An outside agent's own software, kept apart from every task's environment."""

    # Runs with a network, with the runtime's own bin/ first on PATH and $PREFIX as its root.
    install: str = ""
    python: str = "3.11"
    conda: tuple[str, ...] = ()
    # A tar archive of the agent's own code, in which `install` runs.
    source: bytes = field(default=b"", repr=False)


@dataclass(frozen=True)
class Runtime:
    """A built runtime: sandboxes see `path` of `image`, read-only, at that same path."""

    image: str
    path: str
