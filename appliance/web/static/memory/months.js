// The timeline's chart: a bar for each month. The bars are radio buttons, and choosing one sets the dates.
import { $, element, part } from "../site/elements.js";
import { TIME_ZONE, memory } from "./api.js";
import { counted, monthAndYear, region, shortMonth } from "./parts.js";
import { NO_DATES, follow, state, update } from "./state.js";
import { selection } from "./views.js";

const LONGEST_GAP_MONTHS = 3; // A longer run of empty months is drawn this wide.
const chart = $("#months");

const ordinal = (month) => Number(month.slice(0, 4)) * 12 + Number(month.slice(5));

function datesOf(month) {
  const last = new Date(`${month}-01T00:00Z`);
  last.setUTCMonth(last.getUTCMonth() + 1, 0);
  return { from: `${month}-01`, to: `${month}-${last.getUTCDate()}` };
}

function bar({ month, records }, before, most) {
  const middle = `${month}-15T12:00`;
  const title = `${monthAndYear(middle)}: ${counted(records, "record")}`;
  const input = element("input", { type: "radio", name: "month", value: month, ariaLabel: title });
  input.onchange = () => update({ dates: datesOf(month) });
  const year = month.slice(0, 4);
  const column = part("span", "column", part("span", "fill"));
  const caption = part("span", "caption", shortMonth(middle), !before?.month.startsWith(year) && part("b", "", year));
  const label = element("label", { title }, input, column, caption);
  label.style.setProperty("--share", records / most);
  label.style.setProperty("--gap", before ? Math.min(ordinal(month) - ordinal(before.month) - 1, LONGEST_GAP_MONTHS) : 0);
  return label;
}

function markChosen() {
  for (const input of chart.querySelectorAll("input")) {
    const { from, to } = datesOf(input.value);
    input.checked = from === state.dates.from && to === state.dates.to;
  }
}

region(chart, ["view", "filters"], async (signal) => {
  if (state.view !== "timeline" || state.filters.query) return [];
  const counting = memory.readMemoryTimeline({ ...selection(NO_DATES), timezone: TIME_ZONE }, { signal });
  const { months = [] } = await counting.catch(() => ({})); // The list explains a failure.
  if (months.length < 2) return [];
  const most = Math.max(...months.map(({ records }) => records));
  const bars = months.map((month, index) => bar(month, months[index - 1], most));
  return [element("div", { role: "radiogroup", ariaLabel: "Records by month" }, ...bars)];
});

chart.addEventListener("drawn", () => {
  markChosen();
  chart.scrollLeft = chart.scrollWidth;
});
follow(["dates"], markChosen);
