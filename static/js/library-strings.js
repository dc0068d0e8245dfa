// Strings of Django's two-list selector that its Chinese catalogue lacks. Marking them here puts them in ours.
// No page loads this.
import { gettext } from "./i18n.js";

gettext('Choose %s by selecting them and then select the "Choose" arrow button.');
gettext('Remove %s by selecting them and then select the "Remove" arrow button.');
gettext("Choose all %s");
gettext("Choose selected %s");
gettext("Remove all %s");
gettext("Remove selected %s");
gettext("(click to clear)");
