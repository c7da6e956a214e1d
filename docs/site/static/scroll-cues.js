// Say so above each table or picture that is wider than the page, since phones hide scroll bars.

const scrollCues = new Map();

// It also fires when a fold opens, as its content then gains a size.
const sizeWatcher = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const box = scrollingBox(target);
    if (box) showCue(box, box.scrollWidth > box.clientWidth + 1);
  }
});

function scrollingBox(content) {
  let box = content.parentElement;
  while (box && !["auto", "scroll"].includes(getComputedStyle(box).overflowX)) box = box.parentElement;
  return box?.closest("article") ? box : null;
}

function showCue(box, needed) {
  if (needed && !scrollCues.has(box)) {
    const cue = document.createElement("div");
    cue.className = "kit-scroll-cue";
    cue.textContent = "Scroll sideways for more →";
    box.before(cue);
    box.tabIndex = 0; // so that the arrow keys can scroll it
    scrollCues.set(box, cue);
  } else if (!needed) {
    scrollCues.get(box)?.remove();
    scrollCues.delete(box);
  }
}

function watchSizes() {
  for (const content of document.querySelectorAll("article :is(table, img)")) {
    sizeWatcher.unobserve(content);
    sizeWatcher.observe(content);
  }
}

watchSizes();
addEventListener("resize", watchSizes); // the box may shrink while its content does not
