"""What the cache keeps of outcomes that differ from run to run."""

import fake
import pytest

import kit


@pytest.fixture
def racing(monkeypatch, tmp_path):
    """A compiler whose result is wrong on the tenth run of a module, and on no other."""
    monkeypatch.setenv("KIT_CACHE_DIR", str(tmp_path))
    right = fake.FakeModule.run

    def run(module, interface, inputs):
        module.runs = getattr(module, "runs", 0) + 1
        return tuple(each + (module.runs == 10) for each in right(module, interface, inputs))

    monkeypatch.setattr(fake.FakeModule, "run", run)
    with fake.installed("n"):
        yield lambda **options: kit.check(fake.program("inc"), fake.release(0), **options)


@pytest.mark.parametrize("cache", [True, False])
def test_a_failure_that_was_seen_outranks_a_cached_ok(racing, cache):
    assert racing().verdict == "ok" and racing().cached
    assert racing(repeat=20, cache=cache).verdict == "wrong"
    assert racing().verdict == "wrong"


def test_a_later_pass_does_not_hide_it(racing):
    assert racing(repeat=20).verdict == "wrong"
    assert racing(cache=False).verdict == "ok"
    assert racing().verdict == "wrong"
