"""The figures behind the charts of a document or of slides, a series on each line.

anydoc's own table closes the gaps in a series, which moves its values to other categories, and has no scatter charts.
"""

from agents.attachments.content import Omission, Reading
from agents.attachments.office.blocks import NEW_LINE
from agents.attachments.office.package import Element, Package, added, child, value_of, words_in
from agents.attachments.sheets.formats import formatted

DRAWING = "http://schemas.openxmlformats.org/drawingml/2006/main"


def write_charts(package: Package, part: str, reading: Reading) -> None:
    """Leaves of each chart only a title, which holds all of its text."""
    reading.omit(Omission.PICTURES, len(package.related(part, "chartEx")))
    for chart in map(package.xml, package.related(part, "chart")):
        if (plot := child(chart, "chart/plotArea")) is None:
            continue
        titles = "; ".join(filter(None, map(words_in, chart.iter("{*}title"))))
        lines = [f"[Chart: {titles}]" if titles else "[Chart]", *map(series_line, plot.iter("{*}ser"))]
        chart.clear()
        added(added(chart, "title"), f"{{{DRAWING}}}p", "r", "t", text=NEW_LINE.join(lines))


def series_line(series: Element) -> str:
    name = " ".join(points(child(series, "tx")).values()) or series.findtext("{*}tx/{*}v") or "Series"
    labels = points(child(series, "cat")) or points(child(series, "xVal"))
    values = points(child(series, "val")) or points(child(series, "yVal"))
    remarks = {index: f" (size {size})" for index, size in points(child(series, "bubbleSize")).items()}
    for label in series.iter("{*}dLbl"):
        if words := words_in(label):
            index = int(value_of(label, "idx") or 0)
            remarks[index] = f"{remarks.get(index, '')} ({words})"
    pairs = (f"{labels.get(index, index + 1)} = {value}{remarks.get(index, '')}" for index, value in values.items())
    return f"{name}: {'; '.join(pairs)}"


def points(source: Element | None) -> dict[int, str]:
    """A series' values or categories as text, by their index.

    A category's outer levels stand before its first inner one.
    """
    if source is None:
        return {}
    form, found = source.findtext(".//{*}formatCode"), dict[int, str]()
    for point in source.iter("{*}pt"):
        index, text = int(point.get("idx", 0)), point.findtext("{*}v") or ""
        found[index] = " / ".join(filter(None, [shown(text, form) if form else text, found.get(index)]))
    return found


def shown(text: str, form: str) -> str:
    try:
        return formatted(float(text), form)
    except (ValueError, OverflowError):  # such as #N/A
        return text
