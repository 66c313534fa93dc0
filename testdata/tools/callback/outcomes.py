"""Ansible callback: append each task's outcome on each host to the file named by OUTCOMES."""

import json
import os
from typing import Any

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):  # type: ignore[misc]  # Ansible ships no types.
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "outcomes"

    def write(self, **row: object) -> None:
        with open(os.environ["OUTCOMES"], "a") as log:
            log.write(json.dumps(row, default=str) + "\n")

    def outcome(self, result: Any, status: str) -> None:
        body = result._result
        self.write(
            status=status,
            host=result._host.get_name(),
            task=result._task.get_path(),
            action=result._task.action,
            arguments=result._task.args,
            message=body.get("msg") or body.get("changed_when_result") or body.get("failed_when_result") or "",
        )

    def v2_runner_on_ok(self, result: Any) -> None:
        self.outcome(result, "ok")

    def v2_runner_on_skipped(self, result: Any) -> None:
        self.outcome(result, "skipped")

    def v2_runner_item_on_failed(self, result: Any) -> None:
        self.outcome(result, "item failed")

    def v2_playbook_on_include(self, included: Any) -> None:
        for host in included._hosts:
            self.write(status="ok", host=host.get_name(), task=included._task.get_path())

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self.outcome(result, "ignored" if ignore_errors else "failed")

    def v2_playbook_on_stats(self, stats: Any) -> None:
        self.write(status="end", failed=[host for host, count in stats.failures.items() if count])
