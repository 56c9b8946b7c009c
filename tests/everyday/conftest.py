import pytest

from clref import OpenCL, Reference


@pytest.fixture(scope="module", params=["reference", "opencl"])
def engine(request):
    return Reference() if request.param == "reference" else OpenCL(specialised=False)
