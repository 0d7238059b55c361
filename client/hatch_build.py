"""Adds the packages that the SDK shares with the daemon, which lie outside this folder."""

from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SHARED_PACKAGES = ("asc_contract", "asc_protos")


class SharedPackages(BuildHookInterface):
    def initialize(self, version, build_data):
        root = Path(self.root)
        # An unpacked sdist, known by its PKG-INFO, has them beside asc_client.
        folder = root if (root / "PKG-INFO").exists() else root.parent / "protos"
        if version == "editable":
            self.build_config.target_config["dev-mode-dirs"] = [str(root), str(folder)]
        else:
            build_data["force_include"] |= {str(folder / name): name for name in SHARED_PACKAGES}
