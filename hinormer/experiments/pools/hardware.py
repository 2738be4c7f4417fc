"""What a device's name stands for on this machine."""

from importlib import metadata

from hinormer.workspace.records import CPU


def hardware_for(device: str) -> set[str]:
    """`CPU`, or each GPU that a run may go to, as its metrics would name it."""
    # Neither needs torch, which takes longer to load than a reused sweep does to print.
    if device == "cpu" or (device == "auto" and metadata.version("torch").endswith("+cpu")):
        return {CPU}
    from hinormer.training.device import choose_device, describe_device, devices_for

    return {CPU if name == "cpu" else describe_device(choose_device(name)) for name in devices_for(device)}
