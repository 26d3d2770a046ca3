"""The pytest plugin, as a project that installs the package sees it."""

from xml.etree import ElementTree

import pytest

TESTS = """
    import kernelproof as kp
    import pytest

    def test_everywhere(backend):
        assert backend == {"cpu": "reference", "model": "model:h100"}[backend.target]
        kp.check(backend, cases="gemm:f16:m=3,n=4,k=5")

    @pytest.mark.targets("model")
    def test_model_only():
        pass

    @pytest.mark.requires_device(2)
    def test_two_gpus():
        pass

    def test_gpu_kernel():
        kp.check(kp.kernel("matmul", framework="torch", device="cuda")(lambda a, b: a @ b))
"""


@pytest.fixture
def project(pytester, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.delenv("TEST_TARGET", raising=False)
    pytester.makepyfile(TESTS)
    return pytester


def test_skips_reach_junit_with_their_reasons_under_xdist(project):
    arguments = ["-n", "2", "--strict-markers", "--junitxml=report.xml", "--target", "cpu,hardware"]
    project.runpytest_subprocess(*arguments).assert_outcomes(passed=1, skipped=5)
    cases = ElementTree.parse(project.path / "report.xml").iter("testcase")
    skips = {case.get("name"): skip.get("message") for case in cases for skip in case.iter("skipped")}
    assert "model is not selected" in skips["test_everywhere[model]"] and "test_model_only[model]" in skips
    assert "hardware (cuda) is unavailable" in skips["test_everywhere[hardware]"]
    assert skips["test_two_gpus"].startswith("needs 2 GPUs: ") and "NVIDIA" in skips["test_gpu_kernel"]


@pytest.mark.parametrize(("target", "passed"), [("", 3), ("Cpu", 1), ("IpuModel21", 2), ("Sim2", 2), ("Hw", 0)])
def test_the_environment_chooses_targets(project, monkeypatch, target, passed):
    monkeypatch.setenv("TEST_TARGET", target)
    project.runpytest_subprocess("-k", "not gpu").assert_outcomes(passed=passed, skipped=4 - passed)


def test_k_selects_a_target_and_the_option_beats_the_environment(project, monkeypatch):
    monkeypatch.setenv("TEST_TARGET", "Hw")
    project.runpytest_subprocess("--target=cpu", "-k", "cpu").assert_outcomes(passed=1, deselected=5)


def test_a_misspelt_target_is_a_usage_error(project):
    result = project.runpytest_subprocess("--target", "modle")
    assert result.ret == pytest.ExitCode.USAGE_ERROR and "did you mean `model`" in result.stderr.str()


def test_a_project_names_its_own_backends(pytester):
    pytester.makeini("[pytest]\nkernelproof_hardware = faer")
    pytester.makepyfile("def test_it(backend): assert backend == 'faer'")
    pytester.runpytest_subprocess("--kernelproof-target=hardware").assert_outcomes(passed=1, skipped=2)


def test_a_project_keeps_its_own_backend_fixture_and_target_option(pytester, monkeypatch):
    monkeypatch.setenv("TEST_TARGET", "staging")
    pytester.makeconftest("""
        import pytest

        def pytest_addoption(parser):
            parser.addoption("--target")

        @pytest.fixture
        def backend(request):
            return request.config.getoption("target")
    """)
    pytester.makepyfile("def test_it(backend): assert backend == 'arm'")
    pytester.runpytest_subprocess("--target=arm").assert_outcomes(passed=1)
