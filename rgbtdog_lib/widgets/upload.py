"""Upload files of any size. Jupyter drops a message of over 10 MB, so they come in pieces."""

from __future__ import annotations

from pathlib import Path, PureWindowsPath
from tempfile import mkdtemp
from typing import Any

import anywidget
import traitlets

from rgbtdog_lib.store.errors import InputError
from rgbtdog_lib.store.jobs import check_space


class Upload(anywidget.AnyWidget):
    """Each choice of files goes into a new folder below `folder`, and then they become its `files`."""

    _esm = """
    const PIECE = 2 ** 21;  // bytes

    function render({model, el}) {
      const label = el.appendChild(document.createElement("label"));
      label.textContent = model.get("label") + " ";
      const input = label.appendChild(document.createElement("input"));
      Object.assign(input, {type: "file", accept: model.get("accept"), multiple: model.get("multiple")});
      const status = el.appendChild(document.createElement("span"));
      let answered = () => {};
      model.on("msg:custom", answer => answered(answer));
      const send = (message, buffers = []) => new Promise((resolve, reject) => {
        answered = answer => answer.error ? reject(answer.error) : resolve();
        model.send(message, undefined, buffers);
      });
      input.onchange = async () => {
        const files = [...input.files];
        if (!files.length) return;
        try {
          await send({begin: files.reduce((total, file) => total + file.size, 0)});
          for (const file of files) {
            for (let at = 0; at == 0 || at < file.size; at += PIECE) {
              status.textContent = `${file.name}: ${Math.round(100 * at / (file.size || 1))}%`;
              await send({name: file.name}, [await file.slice(at, at + PIECE).arrayBuffer()]);
            }
          }
          await send({end: true});
          status.textContent = `Received: ${files.map(file => file.name).join(", ")}`;
        } catch (error) {
          status.textContent = error;
        }
        input.value = "";  // so that the same file can be chosen again
      };
    }
    export default {render};
    """
    label = traitlets.Unicode().tag(sync=True)
    accept = traitlets.Unicode().tag(sync=True)
    multiple = traitlets.Bool().tag(sync=True)
    files = traitlets.Tuple(())

    def __init__(self, label: str, folder: Path, accept: str = "image/*,.heic", multiple: bool = False) -> None:
        super().__init__(label=label, accept=accept, multiple=multiple)
        self.folder = self.receiving = Path(folder)
        self.on_msg(self._received)

    def _received(self, _: Any, message: dict[str, Any], buffers: list[bytes]) -> None:
        try:
            if "begin" in message:
                check_space(self.folder, message["begin"])
                self.folder.mkdir(parents=True, exist_ok=True)
                self.receiving = Path(mkdtemp(dir=self.folder))
            elif "name" in message:
                with (self.receiving / PureWindowsPath(message["name"]).name).open("ab") as file:
                    file.write(buffers[0])
            else:
                self.files = tuple(sorted(self.receiving.iterdir()))
            self.send({})
        except (InputError, OSError) as error:
            self.send({"error": str(error)})

    def __repr__(self) -> str:
        return f"{self.label} run this cell in JupyterLab to upload."
