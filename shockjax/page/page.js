// The controls. Python has worked out every style and sentence; this only picks the ones for an agent and a week.
for (const controls of document.querySelectorAll(".controls")) {
  const section = controls.parentElement;
  const [agent, slider, button, output] = ["select", "input", "button", "output"].map(tag => controls.querySelector(tag));
  if (!slider) {
    const pictures = section.querySelectorAll(".picture");
    agent.onchange = () => pictures.forEach((picture, n) => { picture.hidden = n !== agent.selectedIndex; });
    continue;
  }
  const weeks = JSON.parse(section.querySelector("script").textContent);
  const show = () => {
    const {codes, news} = weeks.agents[agent.selectedIndex], week = slider.valueAsNumber - 1;
    for (const [kind, styles] of Object.entries(weeks.styles)) {
      [...codes[kind][week]].forEach((code, n) => {
        Object.assign(document.getElementById(`${kind}-${n}`).firstElementChild.style, styles[code]);
      });
    }
    output.textContent = `${week + 1} of ${weeks.count}`;
    section.querySelector(".news").textContent = news[week];
  };
  let timer = null;
  const pause = () => { clearInterval(timer); timer = null; button.textContent = "Play"; };
  const advance = () => {
    slider.value = slider.valueAsNumber % weeks.count + 1;
    show();
    if (slider.valueAsNumber === weeks.count) pause();
  };
  button.onclick = () => {
    if (timer) return pause();
    timer = setInterval(advance, 350);
    button.textContent = "Pause";
  };
  agent.onchange = slider.oninput = show;
  show();
}
