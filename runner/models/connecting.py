"""Opens a real model. Its client is imported only now, because that takes a while."""

from fairtrial.runner.models.conversation import Model
from fairtrial.runner.models.meter import Meter
from fairtrial.runner.models.spec import ModelSpec


def connect(spec: ModelSpec, meter: Meter) -> Model:
    from fairtrial.runner.models.provider import Provider
    from fairtrial.runner.models.remote import RemoteModel

    return RemoteModel(Provider(spec, meter))
