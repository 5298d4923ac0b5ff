"""Questions to a page that holds Bokeh charts."""

DRAWN = "window.Bokeh?.documents.length > 0 && Bokeh.documents.every((each) => each.is_idle)"
PLOTS = "[...(window.Bokeh?.index.all_views() ?? [])].filter((view) => view.model.type == 'Figure')"
PLOT_OF = f"""(name) => {PLOTS}.find(
    (view) => view.model.renderers.some((each) => each.data_source.name == name))"""


def source(name):
    """JavaScript for the data of the first chart that has a table of this name."""
    renderers = f"({PLOT_OF})('{name}')?.model.renderers"
    return f"{renderers}.find((each) => each.data_source.name == '{name}').data_source.data"


def column(page, table, name):
    return page.evaluate(f"Array.from({source(table)}.{name})")


def blue_pixels(page, table):
    """How much of a chart's canvas is painted in the profile's colour."""
    return page.evaluate(f"""() => {{
        const {{ctx, canvas}} = ({PLOT_OF})('{table}').canvas_view.primary
        const rgba = ctx.getImageData(0, 0, canvas.width, canvas.height).data
        let count = 0
        for (let at = 0; at < rgba.length; at += 4) count += rgba[at + 2] - rgba[at] > 100
        return count
    }}""")


def hover(page, table):
    """Point at the table's first mark, and return the text that appears."""
    x, y = page.evaluate(f"""() => {{
        const view = ({PLOT_OF})('{table}'), data = {source(table)}
        view.el.scrollIntoView({{block: "center"}})
        const {{left, top}} = view.el.getBoundingClientRect()
        const {{x_scale, y_scale}} = view.frame
        return [left + x_scale.compute(data.x[0]), top + y_scale.compute(data.y[0])]
    }}""")
    page.mouse.move(x, y, steps=3)
    tips = page.locator(".bk-tooltip-content:visible")
    tips.first.wait_for()
    return "\n".join(tips.all_inner_texts())


def axis_labels(page):
    sides = "[...view.model.below, ...view.model.left]"
    return page.evaluate(f"{PLOTS}.flatMap((view) => {sides}.map((axis) => axis.axis_label.text))")


def ticks(page, side):
    """The text of every tick on the axes at one side."""
    return page.evaluate(f"""{PLOTS}.flatMap((view) => {{
        const axis = view.axis_views.find((each) => view.model.{side}.includes(each.model))
        const values = axis.tick_coords.major[axis.dimension]
        return axis.compute_labels(values).items.map((label) => label.text)
    }})""")


def frames(page):
    """Where each chart's plotting area is on the screen."""
    return page.evaluate(f"""{PLOTS}.map((view) => {{
        const {{left, top}} = view.el.getBoundingClientRect(), {{x, y, width}} = view.frame.bbox
        return {{x: left + x, y: top + y, width}}
    }})""")


def tile(page, label):
    """A figure at the top of the dashboard."""
    return (
        page.locator(".tiles")
        .get_by_text(label, exact=True)
        .locator("xpath=following-sibling::div")
    )
