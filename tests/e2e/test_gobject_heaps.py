"""`heap` and `leaks` on programs that use the distribution's GObject and GStreamer."""

import pytest
from harness import PROGRAMS, SANITIZED, Target, run
from heap_graphs import ALLOCATORS, Heap

EACH = 40
# From GLib 2.76, GSlice is always malloc.
BUILDS = {
    "as it is": ("gobject-heap", {}),
    "malloc": ("gobject-heap", {"G_SLICE": "always-malloc"}),
    "jemalloc": ("gobject-heap", ALLOCATORS["jemalloc"]),
    "low addresses": ("gobject-heap-low", {}),
}


def start(*scenarios, build="as it is"):
    program, env = BUILDS[build]
    target = Target(PROGRAMS / program, *scenarios, env=env)
    target.work()
    return target


def leaks_of(target, *flags, status):
    return Heap(run("leaks", "-p", target.pid, "--json", "-", *flags, program=SANITIZED), status)


def lost_objects(heap):
    assert {row["runtime"] for row in heap["lost"]} <= {"gobject", None}
    return {row["name"]: row["count"] for row in heap["lost"] if row["runtime"]}


def assert_all_found(counts, *names):
    """A stale pointer, or a number that looks like one, can hide a few."""
    assert set(counts) == set(names)
    assert all(EACH - 5 <= count <= EACH for count in counts.values()), counts


@pytest.mark.parametrize("build", BUILDS)
def test_a_healthy_program_has_a_census_and_no_leak(build):
    heap = leaks_of(start("healthy", build=build), "--max-lost", "0", status=0)
    ours = {name: count for name, count in heap.counts.items() if name.startswith("App")}
    assert ours == {"AppKept": EACH, "AppChild": EACH, "AppToggled": EACH, "AppData": EACH,
                    "AppHandlerData": 2 * EACH}
    assert heap.counts["GBinding"] == heap.counts["GInitiallyUnowned"] == EACH
    (kept,) = (row for row in heap["types"] if row["name"] == "AppKept")
    assert (kept["superclass"], kept["instance_size"]) == ("AppBase", 24 + 32)


@pytest.mark.parametrize("build", BUILDS)
def test_lost_objects_and_cycles_are_told_apart(build):
    heap = leaks_of(start("healthy", "cycles", "lost", build=build), status=3)
    lost = lost_objects(heap)
    assert_all_found(lost, "AppRetained", "AppConnected", "AppWatched", "GInitiallyUnowned",
                     "GMemoryInputStream")
    (connected,) = (row for row in heap["lost"] if row["name"] == "AppConnected")
    assert connected["objects"] > lost["AppConnected"]
    assert_all_found({leak["cycle"]: leak["count"] for leak in heap["leaks"]},
                     "AppLeft.owned -> AppRight.owned -> AppLeft",
                     "AppButton.handler_data -> AppController.owned -> AppButton",
                     "AppModel.qdata[] -> AppView.owned -> AppModel")
    assert {leak["certainty"] for leak in heap["leaks"]} == {"probable"}


def test_a_register_holds_an_object_only_if_its_loop_will_read_it():
    assert lost_objects(leaks_of(start("lose_in_a_loop"), status=3)) == {"AppLooped": EACH}
    assert leaks_of(start("keep_in_a_loop"), status=0).counts["AppLooped"] == 1


def test_a_limit_on_a_class_covers_its_subclasses_and_refuses_a_typo():
    target = start("healthy")
    for budget, status in ((f"AppBase={6 * EACH}", 0), (f"AppBase={6 * EACH - 1}", 3),
                           ("AppGone=0", 0), ("AppGon=0", 2)):
        assert run("heap", "-p", target.pid, "--max-live", budget).status == status, budget


def test_a_playing_pipeline_has_no_leak():
    target = start("playing")
    for _ in range(3):
        heap = leaks_of(target, status=0)
        assert (heap.counts["GstQueue"], heap.counts["GstPipeline"]) == (2, 1)
    pads = leaks_of(target, "--objects", "--type", "Gst*Pad", status=0).nodes
    peers = {address: edge["to"] for address, pad in pads.items() for edge in pad["edges"]
             if edge["name"] == "peer"}
    assert len(peers) == 10 and all(peers[peer] == pad for pad, peer in peers.items())


@pytest.mark.parametrize("build", ["as it is", "malloc"])
def test_lost_buffers_and_elements_take_what_they_hold(build):
    heap = leaks_of(start("lost_media", build=build), status=3)
    lost = lost_objects(heap)
    assert_all_found(lost, "GstBuffer", "GstIdentity")
    assert not heap["leaks"]
    assert heap["lost"][0]["name"] == "GstBuffer"
    assert heap["lost"][0]["bytes"] > lost["GstBuffer"] * 10000


def test_a_pipeline_that_has_ended_has_no_leak():
    pipeline = "gst-launch-1.0 -q fakesrc num-buffers=50 ! queue ! fakesink".split()
    result = run("leaks", "--", *pipeline, env={"GST_REGISTRY_FORK": "no"})
    assert (result.status, "No leaked cycles." in result.stdout) == (0, True), result.stdout
