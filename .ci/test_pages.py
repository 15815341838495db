"""The pages in headless Chromium, and the DOT in Graphviz."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import gguf_models
import onnx
import pytest
from conftest import MINILM_DIMS, MODELS, SCENARIOS, SHARED, opplace
from playwright.sync_api import expect, sync_playwright

NAMES = ["</script><script>alert(1)</script>", '<img src=x onerror="alert(2)">', 'a"];b\\n&amp;', "<!--名前"]
INCEPTION = Path(onnx.__file__).parent / "backend/test/data/light/light_inception_v2.onnx"
PHONE = {"width": 375, "height": 700}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def show(browser, tmp_path):
    """Opens the page that a command writes. It may log no error, open no dialog and ask for nothing else."""
    page, path, faults = browser.new_page(), tmp_path / "page.html", []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))

    def opened(*arguments):
        page.printed = opplace(*arguments, "--html", path).stdout
        page.goto(path.as_uri())
        return page

    yield opened
    page.close()
    assert not faults


@pytest.fixture
def odd_names(tmp_path):
    ops = [
        {"name": name, "op": name, "inputs": [before], "type": "tensor<9xf32>", "cost": {"CPU": 900, "GPU": 1}}
        for before, name in zip(["x", *NAMES], NAMES, strict=False)
    ]
    graph = {"inputs": [{"name": "x", "type": "tensor<9xf32>"}], "ops": ops, "outputs": NAMES[-1:]}
    (tmp_path / "odd.json").write_text(json.dumps({"cost_model": "server", "graph": graph}))
    return tmp_path / "odd.json"


def find(page, text):
    page.get_by_label("Find an op").fill(text)
    page.keyboard.press("Enter")


def part(page, heading):
    return page.get_by_role("region", name=heading, exact=True)


def assert_shows_what_was_printed(page):
    """Each cell of each printed line is on the page, once its long tables are unfolded."""
    more = page.get_by_role("button", name="Show more")
    while more.count():
        more.first.click()
    shown = " ".join(page.locator("main").inner_text().split())
    for line in page.printed.splitlines():
        if not re.match(r"\s*\(\d+ more\)", line):
            for cell in re.split(r"\s{2,}", line.strip().removeprefix("note: ")):
                assert cell in shown, line


def assert_fits_the_width(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def boxes_in_view(page):
    """How many boxes of the graph lie within its pane from side to side, and how many stick out."""
    return page.evaluate("""() => {
        const pane = document.querySelector(".view").getBoundingClientRect();
        const boxes = [...document.querySelectorAll(".box rect")].map((box) => box.getBoundingClientRect())
            .filter((box) => box.bottom > pane.top && box.top < pane.bottom);
        const within = boxes.filter((box) => box.left >= pane.left - 1 && box.right <= pane.right + 1).length;
        return [within, boxes.length - within];
    }""")


def test_open_click_search_and_zoom(show):
    page = show("place", SCENARIOS / "mobilenet_v2.yaml")
    expect(page.locator(".lead")).to_have_text("15.4 ms latency")
    expect(page.locator(".box")).to_have_count(4)
    page.locator(".group").first.click()
    page.locator(".op").first.click()
    expect(page.locator("aside")).to_contain_text("TPU does not run FLOAT")
    find(page, "logits")
    expect(page.locator("aside h3")).to_have_text("logits")
    expect(page.locator(".op.chosen")).to_contain_text("logits")
    # In one step, since scrolling draws the boxes anew.
    measure = "document.querySelector('.op rect').getBoundingClientRect().width"
    width = page.evaluate(measure)
    page.get_by_text("Zoom out").click()
    assert page.evaluate(measure) < 0.9 * width
    page.get_by_text("Fold all").click()
    expect(page.locator(".op")).to_have_count(0)


def test_the_keyboard_alone_reaches_an_op(show):
    page = show("place", SCENARIOS / "mobilenet_v2.yaml")
    for key in ["Tab"] * 9 + ["ArrowDown", "ArrowRight", "ArrowDown"]:
        page.keyboard.press(key)
    expect(page.locator("aside h3")).to_have_text("stem")


def test_dark_follows_the_system_and_the_button(show):
    page = show("place", SCENARIOS / "two_towers.yaml")
    page.emulate_media(color_scheme="dark")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(21, 24, 29)")
    page.get_by_text("Light / dark").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


@pytest.mark.parametrize("scenario", sorted(SCENARIOS.glob("*.yaml")), ids=lambda path: path.stem)
def test_every_scenario_has_a_page_with_all_that_is_printed(show, scenario):
    page = show("place", scenario, "--time-limit", 2)
    assert_shows_what_was_printed(page)
    page.set_viewport_size(PHONE)
    assert_fits_the_width(page)
    page.get_by_text("Open all").click()
    page.locator(".op").first.click()
    expect(page.locator("aside")).to_contain_text("placed")


def test_real_inputs_have_pages(show, minilm):
    workload = SHARED / "workloads/latency/layer_bert24_inference.json"
    for arguments in [(minilm, "-c", "server", *MINILM_DIMS), (workload, "--objective", "latency")]:
        page = show("place", *arguments, "--time-limit", 2)
        assert "NaN" not in page.locator("main").inner_html() and page.locator(".group").count()


def test_ten_thousand_ops_make_a_small_page_that_draws_only_what_is_in_view(show, tmp_path):
    opplace("generate", "transformer", "--ops", 10_000, "-o", tmp_path / "large.json")
    page = show("place", tmp_path / "large.json")
    assert (tmp_path / "page.html").stat().st_size < 5e6
    page.get_by_text("Open all").click()
    find(page, "9000")
    expect(page.locator(".op.chosen")).to_contain_text("9000")
    assert page.locator(".box").count() < 200


def test_names_stay_text_in_a_page(show, odd_names):
    page = show("place", odd_names)
    for name in NAMES:
        find(page, name)
        expect(page.locator("aside h3")).to_have_text(name)


def test_a_comparison_has_its_curve_and_its_moves(show, odd_names):
    page = show("compare", odd_names, "-c", "server", "-c", "phone", "--robust", "--sweep=links.0.latency=0..5ms")
    expect(page.locator("circle")).to_have_count(2)
    assert_shows_what_was_printed(page)
    page.get_by_text("4 ops moved").first.click()
    expect(page.locator("details[open] td:first-child")).to_have_text(NAMES)


def test_a_pipeline_names_its_bottleneck_in_the_table_and_over_the_graph(show, minilm):
    page = show("place", minilm, "-c", "server", *MINILM_DIMS, "--objective", "throughput", "--time-limit", 4)
    assert_shows_what_was_printed(page)
    bottleneck = re.search(r"(?m)^  (\S+) .*the bottleneck$", page.printed)[1]
    row = part(page, "Load of each stage").locator("tr", has_text="the bottleneck").first
    expect(row).to_contain_text(bottleneck)
    assert row.locator(".bar .part0").count() == 1 and page.locator(".bar .part1").count() > 1
    expect(page.locator(".lanes div", has_text="the bottleneck").first).to_contain_text(bottleneck)
    expect(page.locator(".headline")).to_contain_text("inferences a second")


def test_a_schedule_has_named_spans_that_lead_to_the_graph_and_causes_for_its_gaps(show):
    page = show("place", INCEPTION, "-c", "server", "--objective", "makespan", "--time-limit", 4)
    timeline = part(page, "Timeline")
    expect(timeline.locator(".names")).to_contain_text(re.compile(r"GPU:0\s*\d+% busy.*to GPU:0", re.DOTALL))
    waits = timeline.locator(".wait").evaluate_all("(spans) => spans.map((span) => span.title)")
    assert waits and all(re.match(r"waits for \S+.*: .* from .* to ", wait) for wait in waits)
    span = timeline.locator('.span[title^="func_"]').last
    name, times = span.get_attribute("title").split(": ")
    span.dispatch_event("click")
    expect(page.locator("aside h3")).to_have_text(name)
    expect(page.locator("aside")).to_contain_text(times)
    expect(page.locator(".group.chosen")).to_be_in_viewport()


def test_a_device_that_is_better_or_as_good_is_not_called_slower(show):
    page = show("place", SCENARIOS / "mobilenet_v2.yaml", "--solver", "greedy")
    find(page, "block7/expand")
    expect(page.locator("aside")).to_contain_text("TPU: would be better")
    page = show("place", SCENARIOS / "mobilenet_v2.yaml", "-c", "server")
    find(page, "block7/expand")
    expect(page.locator("aside")).to_contain_text("another GPU: as good")
    page = show("place", SCENARIOS / "mobilenet_v2.yaml", "--objective", "energy")
    find(page, "block7/expand")
    expect(page.locator("aside")).to_contain_text("CPU: more energy")


def test_a_sweep_says_where_no_placement_exists_and_when_it_is_flat_or_unfinished(show):
    def sweep(key, *flags):
        page = show("compare", SCENARIOS / "two_gpus.yaml", f"--sweep={key}", *flags)
        assert_shows_what_was_printed(page)
        return page

    page = sweep("devices.GPU.memory=4..24GB")
    expect(part(page, "Notes")).to_contain_text("no placement exists below 10")
    expect(page.locator(".chart")).to_contain_text("no placement exists")
    assert "0 ops moved" not in page.locator("main").inner_text()
    page = sweep("devices.GPU.memory=1..4GB")
    expect(part(page, "Notes")).to_contain_text("no placement exists anywhere in this range")
    expect(page.locator(".chart")).to_have_count(0)
    expect(part(sweep("devices.GPU.memory=11..12GB"), "Notes")).to_contain_text("the curve is flat")
    expect(part(sweep("devices.GPU.memory=11..24GB", "--time-limit=0"), "Notes")).to_contain_text("is unfinished")
    expect(sweep("links.0.latency=0..5ms").locator("main")).to_contain_text("links.0.latency (between CPU and GPU)")


@pytest.mark.parametrize("width", [375, 1280])
def test_the_graph_stays_in_view_and_fits_its_pane(show, width):
    page = show("place", INCEPTION, "-c", "server", "--objective", "makespan", "--time-limit", 4)
    page.set_viewport_size({"width": width, "height": 800})
    devices = set(re.findall(r"(?m)^  ([CG]PU\S*) +[1-9]", page.printed))
    assert set(page.locator(".lanes b").all_inner_texts()) == devices
    for step in ["Open all", "Fold all", "n300", "Zoom in", "Zoom in", "Open all", "Zoom out"]:
        if step.startswith("n"):
            find(page, step)
        else:
            page.get_by_role("button", name=step).click()
        within, outside = boxes_in_view(page)
        assert within > 0 and outside == 0, step
    expect(page.locator(".op.chosen")).to_have_count(1)


def test_on_a_phone_the_answer_is_in_view_and_labels_keep_their_size(show):
    page = show("place", SCENARIOS / "mobilenet_v2.yaml")
    page.set_viewport_size(PHONE)
    find(page, "block7/expand")
    expect(page.locator("aside h3")).to_be_in_viewport(ratio=1)
    expect(page.locator("aside b").first).to_be_in_viewport(ratio=1)
    assert page.locator(".ticks span").first.bounding_box()["height"] >= 11
    page = show("compare", SCENARIOS / "two_gpus.yaml", "--sweep=devices.GPU.memory=4..24GB")
    assert_fits_the_width(page)
    expect(page.locator(".chart text").first).to_be_visible()
    assert page.locator(".chart text").first.bounding_box()["height"] >= 11


def test_transfers_have_the_names_that_the_graph_finds_and_lead_to_it(show):
    flags = ["-c", "server", "--set=devices.GPU.memory=400kB", "--solver=greedy"]
    page = show("place", MODELS / "vww_mobilenet_f32.tflite", *flags)
    assert ";" in page.locator("#data").text_content()
    links = part(page, "Largest transfers").locator("td:last-child .link")
    assert links.count() > 1
    for link in links.all():
        name = link.inner_text().split("`")[1]
        link.click()
        chosen = page.locator("aside h3").inner_text()
        assert chosen.split(";")[0].endswith(name.removeprefix("..."))
        find(page, name)
        expect(page.locator(".tools [role=status]")).to_contain_text("1 of")


@pytest.mark.parametrize(
    ("scenario", "flags", "words"),
    [
        ("phone_on_battery", ["--max-latency=40ms"], ["energy", "of at most 40.0 ms"]),
        ("four_edge_tpus", ["--objective=throughput", "--contiguous"], ["throughput (contiguous)"]),
        ("small_memory", ["--solver=greedy"], ["are spilled"]),
        ("decoder_loop", [], ["(x"]),
    ],
)
def test_a_page_has_the_conditions_of_its_plan(show, scenario, flags, words):
    page = show("place", SCENARIOS / f"{scenario}.yaml", *flags)
    for each in words:
        expect(page.locator("main")).to_contain_text(each)


def test_subgraphs_and_ops_sort_by_cost_and_lead_to_the_graph(show):
    page = show("place", SCENARIOS / "mobilenet_v2.yaml")
    plan = json.loads(opplace("place", SCENARIOS / "mobilenet_v2.yaml", "--json").stdout)
    for heading, column, entries in [("Subgraphs", "time", plan["subgraphs"]), ("Ops", "cost", plan["ops"])]:
        table = part(page, heading)
        first = table.locator("tbody .link").first
        if heading == "Subgraphs":
            table.get_by_role("button", name=column, exact=True).click()
        expect(first).to_have_text(max(entries, key=lambda each: each["cost"])["name"])
        table.get_by_role("button", name=column, exact=True).click()
        costs = {each["name"]: each["cost"] for each in entries}
        assert costs[first.inner_text()] == pytest.approx(min(costs.values()))
        first.click()
        expect(page.locator("aside h3")).to_have_text(first.inner_text())


def test_a_search_counts_goes_back_finds_subgraphs_and_clears(show):
    page = show("place", SCENARIOS / "mobilenet_v2.yaml")
    status = page.locator(".tools [role=status]")
    page.get_by_label("Find an op").fill("block7/")
    expect(status).to_contain_text("4 matches")
    for key, place in [("Enter", 1), ("Enter", 2), ("Shift+Enter", 1), ("Shift+Enter", 4)]:
        page.keyboard.press(key)
        expect(status).to_have_text(f"{place} of 4")
    find(page, "func_1")
    expect(page.locator(".group.chosen")).to_be_in_viewport()
    expect(page.locator("aside h3")).to_contain_text("func_1")
    find(page, "no such thing")
    expect(status).to_have_text("nothing matches")
    expect(page.locator(".chosen, .found, aside h3")).to_have_count(0)


def test_a_language_model_has_its_layers_by_device_and_its_memory(show, tmp_path):
    gguf_models.write("phi-3-mini", tmp_path / "model.gguf", layer_count=8)
    page = show("place", tmp_path / "model.gguf", "-c", "rtx-3060", "--set=devices.GPU.memory=1.6GB")
    assert_shows_what_was_printed(page)
    layers = page.locator(".layers > div").evaluate_all("(all) => all.map((each) => each.ariaLabel)")
    assert [layer.split(":")[0] for layer in layers] == ["embedding", *map(str, range(8)), "head"]
    assert any("GPU" in layer for layer in layers[1:-1]) and any("CPU" in layer for layer in layers[1:-1])
    expect(part(page, "Memory").locator("tr", has_text="GPU").locator(".bar span")).to_have_count(3)


def test_tuning_has_its_race_and_its_predictions(show, tmp_path):
    model = SHARED / "models/onnx/light_squeezenet.onnx"
    page = show("tune", model, "--on=CPU=cpu", "--on=GPU=cpu,threads=1", "--budget=10s", "-o", tmp_path / "tuned")
    assert_shows_what_was_printed(page)
    expect(part(page, "The race")).to_contain_text("kept")
    rows = part(page, "Predicted against measured").locator("tr")
    expect(rows.nth(0)).to_contain_text("measured")
    expect(rows.nth(1)).to_contain_text(re.compile(r"predicted.*[+-]\d+%"))


def test_names_stay_text_in_graphviz(odd_names, tmp_path):
    opplace("place", odd_names, "--dot", tmp_path / "graph.dot")
    drawn = subprocess.run(["dot", "-Tsvg", tmp_path / "graph.dot"], capture_output=True, check=True).stdout
    texts = [node.text for node in ElementTree.fromstring(drawn).findall(".//{*}text")]
    assert all(any(text.startswith(f"{name}, ") for text in texts) for name in NAMES), texts
