document.querySelector(".clref-map").addEventListener("pointerover", (event) => {
  const slot = event.target.closest(".slot");
  if (slot) document.getElementById("readout").textContent = slot.querySelector("title").textContent;
});
