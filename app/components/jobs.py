"""What the pages of runs and of experiments share: a name and a note, deleting, and saying that one is gone."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from app import url
from app.components import controls, text
from app.server import visitors
from hinormer.errors import HinormerError
from hinormer.experiments import Experiment, Run, experiment_in
from hinormer.workspace import MAX_NAME, MAX_NOTE, ExperimentFolder, JobFolder, RunFolder


def heading(job: Run | Experiment, ending: str = "") -> None:
    """Its name, with its id, owner and note beneath."""
    whose = f"by {visitors.name_of(job.folder.owner)}" if visitors.is_shared() else ""
    text.subject(job.id, f"{job.name} {ending}".strip(), " · ".join(filter(None, [job.id, whose, job.note])))


def buttons(job: Run | Experiment, what_stays: str = "") -> None:
    """To rename it and to delete it."""
    mine = visitors.may_change(job.folder.owner)
    shared = {"disabled": not mine, "help": None if mine else visitors.NOT_YOURS}
    if st.button("Rename", f"rename {job.id}", icon=":material/edit:", **shared):  # type: ignore[arg-type]
        controls.dialog("Name and note", partial(_rename_form, job))
    delete_button(job.folder, job.name, what_stays)


def _rename_form(job: Run | Experiment) -> None:
    name, note = f"name of {job.id}", f"note on {job.id}"

    def save() -> None:
        visitors.check(job.folder.owner)
        job.rename(st.session_state[name], st.session_state[note])

    with st.form(f"label of {job.id}", border=False):
        st.text_input("Name", job.folder.label.name, MAX_NAME, name, placeholder=job.default_name)
        st.text_area("Note", job.note, max_chars=MAX_NOTE, key=note)
        st.form_submit_button("Save", type="primary", on_click=controls.attempt, args=(save,))


def delete_button(folder: JobFolder, name: str, what_stays: str = "") -> None:
    def delete() -> None:
        visitors.check(folder.owner)
        folder.discard()
        url.forget(folder.id)

    line = f"{name} ({folder.id}) will be deleted. {what_stays}"
    offer_deletion(folder.noun, folder.id, line, folder.owner, delete, busy=folder.state().status == "running")


def offer_deletion(noun: str, key: str, line: str, owner: str, delete: Callable[[], None], busy: bool = False) -> None:
    def confirm() -> None:
        text.paragraphs(line, "You can undo this for a day.")
        with st.container(horizontal=True):
            controls.action("Keep it", key, lambda: None)
            controls.action("Delete it", key, delete, type="primary")

    why = visitors.NOT_YOURS if not visitors.may_change(owner) else "Stop it first." if busy else None
    if st.button("Delete", f"delete {key}", icon=":material/delete:", disabled=bool(why), help=why):
        controls.dialog(f"Delete this {noun}?", confirm)


def deleted(key: str, line: str, owner: str, restore: Callable[[], None]) -> None:
    def undo() -> None:
        visitors.check(owner)
        restore()

    with st.container(horizontal=True, vertical_alignment="center", key="gone"):
        text.notice(line)
        controls.action("Undo", key, undo, icon=":material/undo:", disabled=not visitors.may_change(owner))


def gone(kind: type[JobFolder], wanted: str, noun: str = "") -> None:
    """In the place of one that the URL names and the workspace does not hold."""
    url.forget(wanted)
    if folder := kind.in_trash(wanted):
        deleted(wanted, f"{_name(folder)} was deleted.", folder.owner, partial(kind.restore, folder.id))
    elif kind.exists(wanted) and (fault := _fault(kind.find(wanted))):
        text.notice(fault, error=True)
        delete_button(kind.find(wanted), "It")
    else:
        with st.container(key="gone"):
            text.notice(f"There is no {noun or kind.noun} '{wanted}' in this workspace.", error=True)


def _job(folder: JobFolder) -> Run | Experiment:
    return Run(folder) if isinstance(folder, RunFolder) else experiment_in(ExperimentFolder(folder.path))


def _fault(folder: JobFolder) -> str | None:
    try:
        _ = _job(folder).name
    except HinormerError as error:
        return str(error)
    return None


def _name(folder: JobFolder) -> str:
    return folder.title if _fault(folder) else f"{_job(folder).name} ({folder.id})"
