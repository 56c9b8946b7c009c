const map = document.querySelector(".clref-map");
map.addEventListener("pointerover", ({ target }) => {
  const slot = target.closest(".slot");
  if (slot) document.getElementById("readout").textContent = slot.querySelector("title").textContent;
});
map.addEventListener("click", ({ target }) => {
  const slot = target.closest(".slot");
  if (!slot) return;
  map.querySelector(".pinned")?.classList.remove("pinned");
  slot.classList.add("pinned");
  const twin = [...slot.querySelectorAll("rect")].find((rect) => rect !== target);
  twin?.scrollIntoView({ block: "center", inline: "nearest" });
});
