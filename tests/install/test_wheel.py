from zipfile import ZipFile

from hatchling.builders.wheel import WheelBuilder

from tests.install.test_demo import CHECKOUT


def test_the_wheel_has_the_inspectors_templates(tmp_path):
    (wheel,) = WheelBuilder(str(CHECKOUT)).build(directory=str(tmp_path), versions=["standard"])
    folder = "threadwise/app/web/templates/"
    with ZipFile(wheel) as archive:
        shipped = {n.removeprefix(folder) for n in archive.namelist() if n.startswith(folder)}
    assert shipped == {path.name for path in (CHECKOUT / "app/web/templates").iterdir()}
