// Updates an element in place to match a fresh copy of it.
// Nodes that stay are never moved or replaced, and only attributes are set. So the browser keeps
// focus, selection, scrolling and whatever has been typed or ticked.

const changedSelects = new WeakSet();
document.addEventListener("input", ({ target }) => {
  if (target.matches("select")) changedSelects.add(target);
});

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep")) return; // a script owns it
  const choice = changedSelects.has(old) ? old.selectedOptions[0] : null;
  copyAttributes(old, fresh);

  const pairs = pairChildren(old, fresh);
  const kept = new Set(pairs.values());
  for (const child of [...old.childNodes]) if (!kept.has(child)) child.remove();
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const match = pairs.get(child);
    if (match && match === next) next = next.nextSibling;
    else old.insertBefore(match ?? document.importNode(child, true), next);
    if (match) morph(match, child);
  }
  if (choice?.isConnected) choice.selected = true; // a new default would take its place
}

function copyAttributes(old, fresh) {
  const isBrowserState = (name) =>
    name === "open" || (name === "class" && old.classList.contains("htmx-request"));
  for (const name of old.getAttributeNames()) {
    if (!isBrowserState(name) && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (!isBrowserState(name) && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

// Returns what identifies a node: its id, or else the ids and field names inside it.
function keysOf(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return [];
  if (node.hasAttribute("id")) return [`#${node.getAttribute("id")}`];
  const named = [node, ...node.querySelectorAll("[id], [name], option")];
  return named.map(keyOf).filter(Boolean);
}

function keyOf(element) {
  if (element.hasAttribute("id")) return `in #${element.getAttribute("id")}`;
  const choice = element.matches("option, [type=checkbox]") ? `=${element.value}` : "";
  return (element.getAttribute("name") ?? "") + choice;
}

// Returns a map from each fresh child to the old child that it updates.
// Those with keys pair by key. The rest pair in order, between the same neighbours.
function pairChildren(old, fresh) {
  const olds = [...old.childNodes].map((node, index) => ({ node, index, keys: keysOf(node) }));
  const byKey = new Map(
    olds.toReversed().flatMap((entry) => entry.keys.map((key) => [key, entry])),
  );
  const pairs = new Map();
  let at = 0;
  for (const child of fresh.childNodes) {
    const keys = keysOf(child);
    const fits = (entry) => entry && !entry.taken && entry.node.nodeName === child.nodeName;
    let match = keys.map((key) => byKey.get(key)).find(fits);
    for (let i = at; !match && !keys.length && i < olds.length && !olds[i].keys.length; i++) {
      if (fits(olds[i])) match = olds[i];
    }
    if (!match) continue;
    match.taken = true;
    pairs.set(child, match.node);
    at = match.index + 1;
  }
  return pairs;
}
