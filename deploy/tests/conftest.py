import pytest

from harness.cluster import start_cluster
from harness.fleet import install_fleet
from harness.receiver import start_receiver


@pytest.fixture(scope="session", autouse=True)
def no_cluster_of_the_user(tmp_path_factory):
    home = tmp_path_factory.mktemp("kube")
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("KUBECONFIG", str(home / "absent"))
        environment.setenv("KUBECACHEDIR", str(home))
        yield


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with start_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def fleet(cluster, tmp_path_factory):
    with install_fleet(cluster, tmp_path_factory.mktemp("fleet")) as fleet:
        yield fleet


@pytest.fixture(scope="session")
def receiver():
    with start_receiver() as receiver:
        yield receiver
