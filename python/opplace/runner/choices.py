"""Works out which back end runs each device: the one that the caller names, or else that of the cost model."""

import os
from collections.abc import Mapping
from typing import TypeAlias

from .backends import backend_for
from .backends.interface import Backend, Choice
from .errors import Error, one_of
from .manifest import Manifest

# `NAME[,KEY=VALUE]...`, the path of a delegate, or one of those with its options apart, which may then hold commas.
Named: TypeAlias = str | os.PathLike[str] | tuple[str | os.PathLike[str], Mapping[str, object]]


def parse_choice(device: str, named: Named) -> Choice:
    if isinstance(named, os.PathLike):
        return Choice(device, os.fspath(named), {})
    if isinstance(named, tuple) and len(named) == 2 and isinstance(named[1], Mapping):
        inner = parse_choice(device, named[0])
        return Choice(device, inner.name, {**inner.options, **{key: str(value) for key, value in named[1].items()}})
    if not isinstance(named, str) or not named.partition(",")[0].strip():
        raise Error("bad_input", f"the back end of {device} is {named!r}; expected a name, such as `cpu` or `cuda`")
    name, *pairs = [part.strip() for part in named.split(",")]
    options = {}
    for pair in filter(None, pairs):
        key, has_value, value = pair.partition("=")
        if not has_value:
            raise Error("bad_input", f"the back end of {device} is `{named}`, in which `{pair}` is no KEY=VALUE")
        options[key.strip()] = value.strip()
    return Choice(device, name, options)


def _spellings(device: str) -> list[str]:
    """The names that cover a device, the most exact first. A kind's only instance is also its instance 0."""
    kind, _, number = device.upper().partition(":")
    return [f"{kind}:{number or 0}", kind]


def check_named(manifest: Manifest, name: str) -> None:
    """Fails for a name that is no device of the cost model. One that this plan leaves idle is fine."""
    if manifest.backends is None:
        return
    if all(str(name).strip().upper() not in _spellings(device) for device in manifest.backends):
        known = dict.fromkeys([*(device.partition(":")[0] for device in manifest.backends), *manifest.backends])
        raise Error("bad_input", f"the cost model has no device `{name}`; {one_of(str(name), known)}")


def named_choice(device: str, on: Mapping[str, Named]) -> Choice | None:
    by_name = {str(name).strip().upper(): named for name, named in on.items()}
    for spelling in _spellings(device):
        if spelling in by_name:
            return parse_choice(device, by_name[spelling])
    return None


def default_choice(manifest: Manifest, device: str) -> Choice | None:
    """Only the host has one that the cost model does not state."""
    stated = (manifest.backends or {}).get(device)
    if stated is None and device != manifest.host:
        return None
    return parse_choice(device, stated or "cpu")


def choose_backends(manifest: Manifest, on: Mapping[str, Named]) -> dict[str, Backend]:
    """One for each device that runs something."""
    for name in on:
        check_named(manifest, name)
    backends = {}
    for device in [manifest.divided_by] if manifest.divided_by else manifest.devices:
        named = named_choice(device, on)
        choice = named or default_choice(manifest, device)
        kind = device.partition(":")[0]
        remedy = f'help: say what runs it, as in `on={{"{kind}": "BACKEND"}}`; `cpu` lets the CPU stand in'
        if choice is None:
            raise Error("bad_input", f"{manifest.path}: the cost model gives {device} no `backend`\n{remedy}")
        try:
            backends[device] = backend_for(choice, manifest.probe.suffix)
        except Error as error:
            if named is not None or device == manifest.host:
                raise
            message = f"{error}\nnote: `{choice}` is the `backend` of {device} in the cost model\n{remedy}"
            raise Error(error.kind, message) from error
    return backends
