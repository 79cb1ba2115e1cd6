"""Seeded random actions in two tabs, checked after each one against a model of the database."""

import random
from dataclasses import dataclass, field

import pytest
from playwright.sync_api import expect

from browser.storage import (
    expand_model,
    find_project_card,
    load_table,
    make_table,
    press_project_button,
    read_projects,
    store_table,
    wait_until_saved,
)
from browser.studio import Studio

TABLES = {f"table{slope}": make_table(slope) for slope in (2, 3, 4)}
ACTIONS = (
    "load_table",
    "store_table",
    "train_model",
    "rename_project",
    "rename_model",
    "remove_model",
    "delete_project",
    "reload_page",
)


@dataclass(eq=False)
class ExpectedProject:
    name: str
    table_name: str
    has_table: bool = False
    models: set[str] = field(default_factory=set)


class Simulation:
    """A driver of random actions that tracks the expected database state.

    Each action method returns False if its precondition does not hold.
    """

    def __init__(self, studios, seed):
        self.studios, self.random = studios, random.Random(seed)
        self.projects = []
        self.loaded_projects = dict.fromkeys(studios)  # tab -> project of its loaded table
        self.owners = {}  # project key -> ExpectedProject
        self.log = []

    def run_rounds(self, round_count):
        """Perform every action once per round, in random order, after any prerequisites."""
        for _ in range(round_count):
            for action in self.random.sample(ACTIONS, len(ACTIONS)):
                studio = self.random.choice(self.studios)
                for prerequisite in ("load_table", "train_model"):
                    if self.perform_action(action, studio):
                        break
                    self.perform_action(prerequisite, studio)
                else:
                    assert self.perform_action(action, studio)

    def perform_action(self, action, studio):
        """Perform `action` and check the database. Return False if it was not applicable."""
        if not getattr(self, action)(studio):
            return False
        self.log.append((action, self.studios.index(studio)))
        self.check_database(studio)
        return True

    def load_table(self, studio):
        table_name = self.random.choice(list(TABLES))
        project = next((p for p in self.projects if p.table_name == table_name), None)
        if project is None:
            self.projects.append(project := ExpectedProject(table_name, table_name))
        load_table(studio, table_name, TABLES[table_name], project.name)
        self.loaded_projects[studio] = project
        return True

    def store_table(self, studio):
        if (project := self.loaded_projects[studio]) not in self.projects:
            return False
        studio.go_to_step("data")
        store_table(studio)
        project.has_table = True
        return True

    def train_model(self, studio):
        if (project := self.loaded_projects[studio]) not in self.projects:
            return False
        names = ["Linear regression", *(f"Linear regression {n}" for n in range(2, 99))]
        name = next(name for name in names if name not in project.models)
        studio.go_to_step("data")
        studio.run_training("linear")
        project.models.add(name)
        expect(studio.models_table.get_by_role("radio")).to_have_count(len(project.models))
        wait_until_saved(studio, project.name)
        return True

    def rename_project(self, studio):
        if not self.projects:
            return False
        project, name = self.random.choice(self.projects), f"Project {len(self.log)}"
        press_project_button(studio, project.name, "Rename project", name)
        project.name = name
        return True

    def rename_model(self, studio):
        studio.dialog_reply = f"Model {len(self.log)}"
        if not (project := self.press_model_button(studio, "Rename")):
            return False
        project.models.add(studio.dialog_reply)
        return True

    def remove_model(self, studio):
        return bool(self.press_model_button(studio, "Remove"))

    def delete_project(self, studio):
        if not self.projects:
            return False
        project = self.projects.pop(self.random.randrange(len(self.projects)))
        press_project_button(studio, project.name, "Delete project")
        return True

    def reload_page(self, studio):
        studio.page.reload()
        if self.loaded_projects[studio] and not self.loaded_projects[studio].has_table:
            self.loaded_projects[studio] = None
        return True

    def press_model_button(self, studio, label):
        """Press `label` on a random model, drop its expected name and return its project."""
        models = [(project, name) for project in self.projects for name in sorted(project.models)]
        if not models:
            return None
        project, name = self.random.choice(models)
        details = expand_model(studio, project.name, name)
        details.get_by_role("button", name=label, exact=True).click()
        project.models.remove(name)
        return project

    def check_database(self, acting_studio):
        """Assert that both tabs and the database match the expected state."""
        # Check the other tab first: it displays a change only after the commit.
        for studio in sorted(self.studios, key=lambda studio: studio is acting_studio):
            studio.go_to_step("library")
            expect(studio.find_button("Delete project")).to_have_count(len(self.projects))
            for project in self.projects:
                card = find_project_card(studio, project.name)
                expect(card).to_contain_text(f"· {len(project.models)} model")
                for name in project.models:
                    expect(card).to_contain_text(f"{name} for y")
        stored = read_projects(acting_studio.page)
        actual = {
            name: (p["choices"]["files"]["data"], p["table"], set(p["models"]))
            for name, p in stored.items()
        }
        expected = {
            p.name: (f"{p.table_name}.csv", TABLES[p.table_name] if p.has_table else None, p.models)
            for p in self.projects
        }
        assert actual == expected, self.log
        for project in self.projects:
            assert self.owners.setdefault(stored[project.name]["key"], project) is project, self.log


@pytest.mark.soak
@pytest.mark.parametrize(("seed", "round_count"), [(1, 2), (2, 6)])
def test_database_matches_model_of_random_actions(open_studio, server, seed, round_count):
    first = open_studio(service_workers="block")
    second = Studio(first.page.context.new_page(), server.url)
    simulation = Simulation([first, second], seed)
    simulation.run_rounds(round_count)
    assert {action for action, _ in simulation.log} == set(ACTIONS)
    assert {tab_index for _, tab_index in simulation.log} == {0, 1}
    assert second.page_errors == []
