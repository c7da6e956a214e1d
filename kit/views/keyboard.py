"""Keep JupyterLab's shortcuts out of the kit's menus, lists and tabs.

JupyterLab takes every key for itself unless a text field has the focus, so Down in a list would
move to the next cell. It leaves alone an element with the attribute set below, but ipywidgets has
no way to set an attribute.
"""

from kit.views.markup import WIDGET_CLASS

KEYBOARD_SCRIPT = f"""<script>
window.kitKeepKeys ??= ({{target}}) => {{
  if (target.matches?.(".{WIDGET_CLASS} :is(select, summary, [role=tab])"))
    target.dataset.lmSuppressShortcuts = "true";
}};
document.addEventListener("focusin", window.kitKeepKeys);
</script>"""
