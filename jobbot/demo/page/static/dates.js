// Slack's date tokens, in the reader's own time zone.

const DAY_MS = 86_400_000;
const LONG = { month: "long", day: "numeric", year: "numeric" };
const SHORT = { ...LONG, month: "short" };
const TIME = { hour: "numeric", minute: "2-digit" };
const FORMATS = {
  date: LONG,
  date_short: SHORT,
  date_long: { ...LONG, weekday: "long" },
  time: TIME,
  time_secs: { ...TIME, second: "2-digit" },
};
const UNITS = { day: 86_400, hour: 3600, minute: 60, second: 1 };
const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });

export function formatDate(seconds, template) {
  const moment = new Date(seconds * 1000);
  if (Number.isNaN(moment.getTime())) return "";
  return template.replace(/\{(\w+?)(_pretty)?\}/g, (token, name, pretty, at) => {
    const day = pretty && nearbyDay(moment);
    if (day) return at === 0 ? day[0].toUpperCase() + day.slice(1) : day;
    if (name === "ago") return ago(moment);
    if (name === "date_num") return moment.toLocaleDateString("sv"); // Swedish writes 2026-05-28
    return Object.hasOwn(FORMATS, name) ? moment.toLocaleString([], FORMATS[name]) : token;
  });
}

function nearbyDay(moment) {
  const midnight = (date) => new Date(date).setHours(0, 0, 0, 0);
  const days = Math.round((midnight(moment) - midnight(Date.now())) / DAY_MS);
  return Math.abs(days) <= 1 && relative.format(days, "day");
}

function ago(moment) {
  const seconds = (moment - Date.now()) / 1000;
  const unit = Object.keys(UNITS).find((name) => Math.abs(seconds) >= UNITS[name]) ?? "second";
  return relative.format(Math.trunc(seconds / UNITS[unit]), unit);
}
