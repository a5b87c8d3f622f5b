"""onnxruntime's newer way of choosing hardware: by device, and not by the name of a provider."""

import enum
from dataclasses import dataclass, field

from turnout import _core
from turnout._providers import CPU

PCI_VENDORS = {"nvidia": 0x10DE, "amd": 0x1002, "advanced micro": 0x1002, "intel": 0x8086}


class OrtHardwareDeviceType(enum.IntEnum):
    CPU = 0
    GPU = 1
    NPU = 2


class OrtExecutionProviderDevicePolicy(enum.IntEnum):
    DEFAULT = 0
    PREFER_CPU = 1
    PREFER_NPU = 2
    PREFER_GPU = 3
    MAX_PERFORMANCE = 4
    MAX_EFFICIENCY = 5
    MIN_OVERALL_POWER = 6


@dataclass(frozen=True)
class OrtHardwareDevice:
    type: OrtHardwareDeviceType
    vendor: str
    vendor_id: int
    device_id: int
    metadata: dict[str, str]


@dataclass(frozen=True)
class OrtEpDevice:
    ep_name: str
    device: OrtHardwareDevice
    ep_options: dict[str, str]
    ep_vendor: str = "Turnout"
    ep_metadata: dict[str, str] = field(default_factory=lambda: {"version": _core.version})


def get_ep_devices() -> list[OrtEpDevice]:
    """Each device of each usable provider. As in onnxruntime the CPU comes first."""
    entries = [
        OrtEpDevice(status.name, _hardware(device), {} if status.name == CPU else {"device_id": str(device.id)})
        for status in _core.devices()
        if status.usable
        for device in status.devices
    ]
    return sorted(entries, key=lambda entry: entry.ep_name != CPU)


def devices_for(policy: OrtExecutionProviderDevicePolicy) -> list[OrtEpDevice]:
    """The best device of the preferred kind, if there is one, and the CPU."""
    policies, kinds = OrtExecutionProviderDevicePolicy, OrtHardwareDeviceType
    cpu, *others = get_ep_devices()
    if policy in (policies.DEFAULT, policies.PREFER_CPU):
        return [cpu]
    kind = kinds.GPU if policy in (policies.PREFER_GPU, policies.MAX_PERFORMANCE) else kinds.NPU
    return [*[entry for entry in others if entry.device.type == kind][:1], cpu]


def _hardware(device: _core.Device) -> OrtHardwareDevice:
    kind = OrtHardwareDeviceType(("cpu", "gpu", "other").index(device.kind))
    vendor_id = next((number for name, number in PCI_VENDORS.items() if name in device.vendor.lower()), 0)
    return OrtHardwareDevice(kind, device.vendor, vendor_id, device.id, {"Description": device.name})
