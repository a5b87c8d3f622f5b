"""InferenceSession. `run` and the model's descriptions are inherited from C++, so they pass through no Python code."""

import os
from collections.abc import Sequence

from turnout import _core, _options
from turnout._errors import InvalidArgument
from turnout._options import SessionOptions
from turnout._providers import ProviderOptions, Providers, choices, substitute_lists


class InferenceSession(_core.Session):
    """A model, ready to run. Several threads may use one session at once."""

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes | bytearray | memoryview,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[ProviderOptions] | None = None,
        *,
        enable_fallback: bool | int = True,
    ) -> None:
        options = SessionOptions() if sess_options is None else sess_options
        if not isinstance(options, SessionOptions):
            raise TypeError(f"sess_options must be a turnout.SessionOptions, not {type(options)}")
        self._sess_options = options
        self._append_cpu = _options.allows_cpu_fallback(options)

        # Programs written for onnxruntime read _model_path, _providers and _provider_options.
        self._model_path: str | None = None
        if isinstance(path_or_bytes, bytes | bytearray | memoryview):
            source = bytes(path_or_bytes)
        elif isinstance(path_or_bytes, str | os.PathLike):
            self._model_path = os.fsdecode(path_or_bytes)
            source = os.fsencode(path_or_bytes)
            if b"\0" in source:
                raise InvalidArgument("the model's path holds a null character; pass a model's content as bytes")
        else:
            raise TypeError(f"expected a model's path or its bytes, not {type(path_or_bytes)}")

        super().__init__(
            source,
            is_path=self._model_path is not None,
            providers=choices(providers, provider_options, self._append_cpu),
            pins=_options.pins(options),
            substitutes=None if options.substitutes is None else substitute_lists(options.substitutes),
            threads=options.intra_op_num_threads,
            optimization=_options.optimization(options),
            dimensions=options._dimensions,
            config=_options.config(options),
            log_level=_options.log_level(options),
            failover=bool(int(enable_fallback)),
            prepare_reserve=bool(options.prepare_reserve),
        )
        self._remember_providers()

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        """The full names of the providers in use, in order."""
        return [name for name, _ in self._get_providers()]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        """For a provider that is listed twice, those of its first entry."""
        options: dict[str, dict[str, str]] = {}
        for name, given in self._get_providers():
            options.setdefault(name, given)
        return options

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[ProviderOptions] | None = None
    ) -> None:
        """Replaces the list of providers. On an error the session stays as it was."""
        self._set_providers(choices(providers, provider_options, self._append_cpu))
        self._remember_providers()

    def health(self) -> dict[str, _core.ProviderHealth]:
        """Each listed provider's state, runs and failovers, by its full name."""
        return {entry.name: entry for entry in self._health()}

    def _remember_providers(self) -> None:
        # Attributes and not properties, because subclasses assign to them.
        self._provider_options = self.get_provider_options()
        self._providers = self.get_providers()
