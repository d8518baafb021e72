"""The page and the report as a person uses them, in headless Chromium."""

import threading
import tomllib

import numpy as np
import pandas as pd

import wattsplit
from wattsplit.insight import parse_tariff
from wattsplit.report import page as report
from wattsplit.report.palette import colours
from wattsplit.simulate import simulate_home
from wattsplit.web import limits

HOSTILE = "<img src=x onerror=alert(1)>"


def choose(page, name, text, picker="#files"):
    page.set_input_files(picker, {"name": name, "mimeType": "text/csv", "buffer": text.encode()})


def drop(page, *paths):
    """Drop real files or folders, as a file manager does."""
    box = page.locator("h1").bounding_box()
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    tools = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        event = {"type": step, "x": box["x"] + 9, "y": box["y"] + 9, "data": data}
        tools.send("Input.dispatchDragEvent", event)


def press(page, name):
    page.get_by_role("button", name=name).last.click()


def update(page, button="Update the report"):
    with page.expect_navigation():
        press(page, button)
    drawn(page)


def fill(page, **fields):
    page.eval_on_selector_all("#settings details", "all => all.forEach(one => one.open = true)")
    for name, value in fields.items():
        page.fill(f"[name={name}]", value)


def error(page):
    return page.locator("#error:visible").inner_text()


def open_report(page, http, mains):
    """Upload by the API, which is quicker, and open the report. Return the split's address."""
    answer = http.post("/api/splits?wait=true", files={"file": ("m.csv", mains.to_csv())})
    page.goto(f"{http.address}/splits/{answer.json()['id']}")
    drawn(page)
    return answer.headers["location"]


def cut_off(page):
    """Return the text of whatever is wider than its room."""
    wider = "all => all.filter(e => e.scrollWidth > e.clientWidth).map(e => e.innerText)"
    return page.eval_on_selector_all("html, .scroll", wider)


def drawn(page):
    page.wait_for_selector("body[data-drawn]")


def drag(page, start, end):
    """Drag the mouse across the timeline, between two times that it shows."""
    plot = page.locator(".plot")
    plot.scroll_into_view_if_needed()
    box = plot.locator(".nsewdrag").last.bounding_box()
    first, last = plot.locator(".chart").evaluate("chart => chart.layout.xaxis.range")
    for moment, button in ((start, page.mouse.down), (end, page.mouse.up)):
        share = (moment.timestamp() - first) / (last - first)
        page.mouse.move(box["x"] + share * box["width"], box["y"] + box["height"] / 2)
        button()


def berlin(text):
    return pd.Timestamp(text, tz="Europe/Berlin")


def test_upload_answer_zoom_correct_and_download(page, serve, kiln_model, mains, monkeypatch):
    monkeypatch.setattr(report, "MAX_CELLS", 400)  # so that zooming has to ask the server
    page.goto(serve(kiln_model(HOSTILE)).address)
    choose(page, "empty.csv", "")
    assert "empty.csv is empty" in error(page)

    page.locator("[name=price]").press_sequentially("0,5")
    choose(page, f"{HOSTILE}.csv", (mains / 1000).rename("value").to_csv())
    page.get_by_text("Which unit").wait_for()
    assert page.inner_text("#question .hint").startswith(f"{HOSTILE}.csv does not say")
    assert page.is_disabled("#answer")
    assert "--" not in page.inner_text("#question")
    page.locator("#choices label", has_text="kilowatts").get_by_text("43 kWh in").click()
    page.click("#answer")
    drawn(page)
    row = page.locator("#parts tbody tr").first.inner_text().split("\t")
    assert (row[0].strip(), row[3], row[5]) == (HOSTILE, "24.0", "12.00")

    assert page.get_by_text("Mean power over 1 h").count() == 1
    drag(page, berlin("2024-04-01 16:00"), berlin("2024-04-01 22:00"))
    page.get_by_text("Mean power over 1 min").wait_for()
    page.hover(".plot")
    assert f"{HOSTILE}\n2 kW" in page.inner_text(".tip")

    with page.expect_download() as download:
        page.get_by_text("Download the table").click()
    assert pd.read_csv(download.value.path())[HOSTILE].sum() / 60_000 == 24

    zoomed = page.inner_text(".period")
    fill(page, price="cheap")
    press(page, "Update the report")
    assert error(page).startswith('Error: “Price of one kWh”: "cheap" is no number')
    fill(page, price="0,25")
    page.select_option("[name=unit]", "MW")
    page.uncheck("#has input")
    update(page)
    assert f"Ruled out by you: {HOSTILE}" in page.inner_text("#parts")
    assert page.locator("img").count() == 0
    assert "for a bill of 10,750.00" in page.inner_text("main")
    page.locator(".period", has_text=zoomed).wait_for()


def test_tariffs_are_typed_saved_dropped_and_removed(page, serve, mains, tmp_path):
    page.goto(serve().address)
    fill(page, price="0,40", night_price="0.1", export_price="0.08", daily_charge="1", currency="€")
    press(page, "Save these prices")
    assert "a night price and its hours go together" in error(page)
    fill(page, night_hours="19:00-07:00", tz="Europe/Berlin")
    with page.expect_download() as download:
        press(page, "Save these prices")
    download.value.save_as(saved := tmp_path / "mine.toml")
    assert tomllib.loads(saved.read_text("utf-8"))["export"] == {"price": 0.08}

    page.reload()
    choose(page, "meter.toml", "time,kWh", "#add-tariff")
    assert "meter.toml, line 1" in error(page)
    choose(page, "wrong.csv", "time,kWh", "[name=model]")
    page.click("#site summary")
    press(page, "Remove")
    drop(page, saved)
    page.get_by_text("Tariff: mine.toml").wait_for()
    drop(page, tmp_path)
    assert "is a folder" in error(page)
    choose(page, "m.csv", mains.to_csv())
    drawn(page)
    # 17.6 kWh by day, 25.4 kWh by night, and four days.
    assert "for a bill of €13.58" in page.inner_text(".lede")

    fill(page, price="1", night_price="0", night_hours="19:00-07:00")
    update(page)
    assert "for a bill of 17.60" in page.inner_text(".lede")
    assert "€13.58" in page.inner_text("#bills")
    fill(page)
    assert page.input_value("[name=night_hours]") == "19:00-07:00"
    press(page, "Remove")
    update(page)
    assert "13.58" not in page.inner_text("main")


def test_meters_are_offered_with_names_and_energy_and_the_tick_counts(page, serve, rule_model):
    lines = ["100,NEM12,202401010000,A,B"]
    for nmi, serial, kwh in (("1000000001", "SHED", "0.1"), ("1000000002", "HOUSE", "0.5")):
        lines += [f"200,{nmi},E1,1,E1,N1,{serial},kWh,30,"]
        lines += [f"300,2024010{day},{','.join([kwh] * 48)},A,,,," for day in (1, 2)]
    page.goto(serve(rule_model(lambda x: [x[0] / 2], {"kiln": "load"}, step=1800)).address)
    fill(page)
    page.select_option("[name=site]", "business")
    choose(page, "two.csv", "\n".join([*lines, "900"]))
    page.fill("[name=typed]", "1000000001")
    assert page.is_checked("#typed [type=radio]")
    page.locator("label", has_text="HOUSE (1000000002)").get_by_text("48 kWh in").click()
    page.click("#answer")
    drawn(page)
    assert "you used 48.0" in page.inner_text(".lede")
    assert page.get_by_text("Meter HOUSE (1000000002)", exact=True).is_visible()
    assert page.input_value("[name=site]") == "business"


def test_an_upload_outlasts_a_lost_poll_and_can_be_cancelled(page, serve, kiln_model, mains):
    go = threading.Event()
    http = serve(kiln_model(before=lambda: go.wait(60)))
    page.goto(http.address)
    page.route("**/api/splits/*", lambda route: route.abort(), times=2)
    choose(page, "m.csv", mains[:200].to_csv())
    page.get_by_text("Finding the appliances").wait_for()
    with page.expect_response(lambda response: response.request.method == "DELETE"):
        press(page, "Cancel")
    go.set()
    assert page.is_visible(".drop") and page.is_hidden("#error")
    assert not list(http.jobs.root.iterdir())


def test_marks_last_and_a_lesson_is_cancelled_renamed_and_undone(page, serve, mains, quick_lesson):
    open_report(page, serve(), mains.tz_localize(None))
    page.check("[value=mark]")
    first = pd.Timestamp(page.evaluate("timelines.then(([t]) => t.view[0])"), unit="s")
    drag(page, first + pd.Timedelta(hours=6), first + pd.Timedelta(hours=42))
    page.keyboard.type("press\n")
    marked = page.inner_text("#marks span")
    assert marked.startswith("29 Mar, 0") and " to 30 Mar, 1" in marked and "(1 day 1" in marked
    fill(page, tz="Europe/Berlin")
    page.uncheck("#has input")
    update(page)
    assert (page.inner_text("#marks span"), page.input_value("#marks input")) == (marked, "press")
    assert not quick_lesson.marks

    quick_lesson.go.clear()
    press(page, "Teach the model")
    page.get_by_text("Learning from your marks").wait_for()
    press(page, "Cancel")
    page.wait_for_selector("#working", state="hidden")
    assert page.is_hidden("#error") and page.is_enabled("#learn")
    quick_lesson.go.set()
    update(page, "Teach the model")
    assert "Press" in page.inner_text("#parts tbody")
    update(page, "Undo the lesson")
    assert "Kiln" in page.inner_text("#parts tbody")
    assert page.inner_text("#marks span") == marked


def test_a_split_that_is_pushed_out_says_so_and_leaves_its_model(
    page, serve, mains, quick_lesson, monkeypatch
):
    monkeypatch.setattr(report, "MAX_CELLS", 400)
    monkeypatch.setattr(limits, "SPLITS", 1)
    place = open_report(page, http := serve(), mains)
    marks = [{"appliance": "press", "start": "2024-04-01T18:00", "end": "2024-04-01T21:00"}]
    http.post(f"{place}/teach?wait=true", json={"marks": marks}).raise_for_status()
    http.post("/api/splits?wait=true", files={"file": ("next.csv", mains[:200].to_csv())})

    page.get_by_text("Download the table").click()
    assert "nothing was saved: this split is no longer here" in error(page)
    press(page, "Close")
    press(page, "Day")
    assert "cannot show finer readings" in error(page)
    page.reload()
    with page.expect_download() as download:
        page.get_by_text("save the taught model").click()
    assert download.value.path().read_text() == "press"


def test_a_period_a_saving_and_a_battery_are_asked_for(page, serve, rule_model, open_meteo):
    time = pd.date_range("2024-01-01", "2024-05-31 23:00", freq="h", tz="Europe/London")
    watts = pd.Series(np.where(time.month < 4, 1000.0, 500), time.rename("time"), name="mains")
    model = rule_model(lambda x: [x[0] / 2], {"kiln": "load"}, step=3600)
    open_report(page, serve(model), watts)
    fill(page, battery="5")
    press(page, "Update the report")
    assert error(page).endswith("Fill in “Price of one kWh”.")

    fill(page, price="0.3", night_price="0.1", night_hours="00:00-07:00", end="2024-04-30")
    fill(page, change="2024-04-01", place="Leeds")
    weather = pd.Series(10.0, watts.index, name="temperature").to_csv()
    choose(page, "outside.csv", weather, "[name=weather]")
    update(page)
    assert "to 30 Apr 2024" in page.inner_text(".lede")
    assert page.inner_text("#savings tfoot .strong") == "360"  # 500 W for 30 days
    assert "a battery of 5 kWh" in page.inner_text("#what-if")
    assert not open_meteo.asked

    fill(page)
    page.locator(".picker", has_text="outside.csv").get_by_text("Remove").click()
    update(page)
    assert open_meteo.asked[0]["name"] == "Leeds"
    assert "Open-Meteo" in page.inner_text("#savings")


def test_a_solar_homes_costs_fit_a_phone_and_a_dark_screen_prints_light(page, rule_model, tmp_path):
    time = pd.date_range("2024-06-01", periods=96 * 40, freq="15min", tz="Europe/Berlin")
    watts = pd.Series(4000.0 - 30_000 * np.isin(time.hour, range(9, 16)), time, name="mains")
    model = rule_model(lambda x: [-30_000.0 * (x[0] < 0)], {"solar": "generation"}, step=900)
    tariff = b'currency = "CHF"\n[import]\nprice = 0.5\n[export]\nprice = 0.3'
    split, path = wattsplit.split(watts, model), tmp_path / "report.html"
    split.report(path, tariff=parse_tariff(tariff), price=0.3)
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    page.goto(path.as_uri())
    drawn(page)
    assert cut_off(page) == []
    paper = "getComputedStyle(document.querySelector('.tile')).backgroundColor"
    assert page.evaluate(paper) == "rgb(27, 34, 40)"
    page.emulate_media(media="print")
    assert page.evaluate(paper) == "rgb(255, 255, 255)"


def test_the_saved_report_works_offline_on_a_phone_and_in_print(page, kiln_model, mains, tmp_path):
    wattsplit.split(mains, kiln_model()).report(tmp_path / "report.html", price=0.3)
    page.context.set_offline(True)
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto((tmp_path / "report.html").as_uri())
    drawn(page)
    assert cut_off(page) == []

    # The browser is in Tokyo, and Berlin skips 02:00 on the third day.
    hours = np.array(page.locator("[data-heat] .chart").first.evaluate("c => c.data[0].z"), float)
    expected = np.tile(200.0 + 2000 * np.isin(np.arange(24), (18, 19, 20))[:, None], 4)
    expected[2, 2] = np.nan
    np.testing.assert_array_equal(hours, expected)

    drag(page, berlin("2024-03-31 16:00"), berlin("2024-03-31 23:00"))
    page.get_by_text("Mean power over 2 min").wait_for()
    data, axis = page.locator(".plot .chart").evaluate("c => [c.data, c.layout.xaxis]")
    kiln = next(trace for trace in data if trace.get("fillcolor") == colours(["kiln"])["kiln"])
    assert kiln["x"][kiln["y"].index(2)] == berlin("2024-03-31 18:00").timestamp()
    assert axis["tickvals"][axis["ticktext"].index("18:00")] == kiln["x"][kiln["y"].index(2)]
    assert page.pdf().startswith(b"%PDF")


def test_a_marked_run_teaches_a_new_appliance(page, serve):
    mains = simulate_home(days=1)["mains"]
    mains[mains.index.hour == 3] += 1500
    page.goto(serve(wattsplit.load_model()).address)
    choose(page, "home.csv", mains.to_csv())
    drawn(page)
    page.check("[value=mark]")
    drag(page, *(mains.index[0] + pd.Timedelta(hours=hour) for hour in (3, 4)))
    page.keyboard.type("pottery kiln")
    page.get_by_role("button", name="Teach the model").click()
    page.locator("#working progress:visible").wait_for()
    with page.expect_download(timeout=600_000) as download:
        page.get_by_text("Save the taught model").click(timeout=600_000)
    drawn(page)
    assert "Pottery kiln" in page.inner_text("#parts tbody")
    assert "03:00" in page.inner_text("#marks")
    taught = wattsplit.split(mains, download.value.path())
    (name,) = set(taught.found) - {"always_on", *wattsplit.load_model().appliances}
    marked = mains.index.hour == 3
    assert taught[name][marked].mean() > 2 * taught[name][~marked].mean()


def test_the_files_circuits_are_named_left_out_or_ignored(page, serve, mains):
    http, shed = serve(), 80.0 * (mains.index.minute < 20)
    table = {"mains": mains + shed, f"Plug {HOSTILE}": shed, "Circuit 2": mains - 200}
    address = open_report(page, http, pd.DataFrame(table))

    def sources():
        parts = http.get(address).json()["result"]["appliances"]
        return {name: own["source"] for name, own in parts.items() if own["found"]}

    assert sources() == {f"Plug {HOSTILE}": "measured", "Circuit 2": "measured"}
    assert page.locator("#parts td.range", has_text="measured").count() == 2
    fill(page)
    page.get_by_label("The name of Plug").fill("Shed")
    page.get_by_label("Circuit 2", exact=True).uncheck()
    update(page)
    assert sources() == {"Shed": "measured", "kiln": "estimated"}
    fill(page)
    page.get_by_label("Use only the main meter").check()
    update(page)
    assert sources() == {"kiln": "estimated"}
    assert page.get_by_label("The name of Plug").input_value() == "Shed"
    assert not page.get_by_label("Circuit 2", exact=True).is_checked()


def test_a_load_is_named_on_the_page_and_the_saved_model_knows_it(page, serve, tmp_path):
    watts = simulate_home(days=7, step=60)["mains"]
    watts += 1100 * watts.index.hour.isin([9, 10, 11, 12])
    open_report(page, serve(wattsplit.load_model()), watts)
    assert "Load 1100 W 1.1 kW for about 4 hours" in " ".join(page.inner_text("#loads").split())
    page.select_option("#names select", "load_1100w")
    page.fill("#names input", "other")
    press(page, "Name it")
    assert "stands for something else" in error(page)
    page.fill("#names input", "<i>pump")
    update(page, "Name it")
    assert "<i>pump" in page.inner_text("#parts tbody")
    assert page.locator("#undo").count() == 0
    with page.expect_download() as download:
        page.get_by_text("Save the taught model", exact=True).click()
    download.value.save_as(tmp_path / "my.wattsplit")
    assert "<i>pump" in wattsplit.split(watts[:1440], tmp_path / "my.wattsplit").found
