// Makes the Print button of the cable list work.

document.getElementById("print").addEventListener("click", () => print());
