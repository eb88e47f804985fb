// The page's address: #PLACE&name=value. The place is the id of what to scroll to, and the rest is the state of the
// episode browser. The open episode is `episode=ID`, so an address that starts with it is both a place and a state.

function readAddress(hash = location.hash) {
  const pairs = [...new URLSearchParams(hash.slice(1))];
  return { place: pairs[0]?.[0] ?? "", state: Object.fromEntries(pairs.filter(([, value]) => value)) };
}

function addressOf(place, state) {
  const pairs = Object.entries(state).filter(([, value]) => value);
  const query = new URLSearchParams(pairs.sort(([a], [b]) => (b === place) - (a === place))).toString();
  return `#${[state[place] ? "" : place, query].filter(Boolean).join("&")}`;
}

// A link to a section has no state of its own, and would otherwise drop the filters from the address.
function keepStateAcrossSections() {
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']:not(.term)");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    const { place, state } = readAddress(link.hash);
    const address = Object.keys(state).length ? link.hash : addressOf(place, readAddress().state);
    event.preventDefault();
    if (address !== location.hash) history.pushState(null, "", address);
    dispatchEvent(new Event("follow"));
  });
}
