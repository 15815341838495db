"""The process in which `tune` runs one back end, so that a crash or a hang there costs only that one."""
