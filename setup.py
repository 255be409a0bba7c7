"""List the packages for the wheel, which pyproject.toml cannot do with an exclusion and renamed folders."""

from setuptools import find_namespace_packages, setup

FOLDERS = {
    "haartrack": "core",
    "haartrack.stages": "stages",
    "haartrack.pipelines": "pipelines",
    "haartrack.tools": "tools",
}
packages = [*FOLDERS]
for package, folder in FOLDERS.items():
    packages += [f"{package}.{name}" for name in find_namespace_packages(folder, exclude=["dev", "dev.*"])]

# An editable install maps whole folders, so tools/dev can still be imported there.
setup(package_dir=FOLDERS, packages=packages)
