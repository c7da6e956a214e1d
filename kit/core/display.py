"""The one hook through which results reach `kit.views`, which is loaded only when shown."""


class Displayable:
    def _repr_html_(self) -> str:
        from kit.views.render import render

        return render(self)
