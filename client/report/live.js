// Replaces only the parts that have changed, so that the reader keeps their place.
const shown = new WeakMap([...document.body.children].map((part) => [part, part.outerHTML]));

async function refresh() {
  const answer = await fetch(location.href);
  if (!answer.ok) throw new Error(answer.statusText);
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  const old = [...document.body.children];
  const parts = [...page.body.children];
  parts.forEach((part, place) => {
    if (shown.get(old[place]) === part.outerHTML) return;
    shown.set(part, part.outerHTML);
    if (old[place]) old[place].replaceWith(part);
    else document.body.append(part);
  });
  old.slice(parts.length).forEach((part) => part.remove());
}

setInterval(async () => {
  const failed = await refresh().then(() => false, () => true);
  document.body.classList.toggle("stale", failed);
}, 2000);
