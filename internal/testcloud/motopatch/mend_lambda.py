"""New code may be for another architecture, and a function keeps its logging settings."""

from collections.abc import Callable

from exchange import mend
from moto.awslambda.models import LambdaFunction

Configuration = dict[str, object]


@mend(LambdaFunction, "update_function_code")
def update_function_code(
    old: Callable[[LambdaFunction, Configuration], Configuration], self: LambdaFunction, spec: Configuration
) -> Configuration:
    self.architectures = spec.get("Architectures") or self.architectures
    return old(self, spec)


@mend(LambdaFunction, "__init__")
def init(old: Callable, self: LambdaFunction, account_id: str, spec: Configuration, *args: object, **kwargs: object) -> None:
    self.logging = spec.get("LoggingConfig", {})
    old(self, account_id, spec, *args, **kwargs)


@mend(LambdaFunction, "update_configuration")
def update_configuration(old: Callable, self: LambdaFunction, config_updates: Configuration) -> Configuration:
    self.logging = config_updates.get("LoggingConfig", self.logging)
    return old(self, config_updates)


@mend(LambdaFunction, "get_configuration")
def get_configuration(old: Callable, self: LambdaFunction, *args: object, **kwargs: object) -> Configuration:
    logging = {"LogFormat": "Text", "LogGroup": f"/aws/lambda/{self.function_name}"} | self.logging
    return old(self, *args, **kwargs) | {"LoggingConfig": logging}
