// Loads the scripts that every page of a logged-in person needs.

import "../jobs/job.js";
import "../jobs/sudo.js";
import "./controls.js";
import "./live.js";
import "./live_card.js";
import "./terms.js";
