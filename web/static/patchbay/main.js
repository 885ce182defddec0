import "./controls.js";
import "./job.js";
import "./live.js";
import "./sudo.js";
