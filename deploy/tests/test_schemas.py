"""Grafana, KEDA and the Prometheus Operator do not run here, so their published types judge what they would get."""

import json
import os
from pathlib import Path

import pytest

from harness.chart import WITH_CPU, WITH_KEDA, dashboard, render
from harness.cluster import CUSTOM_KINDS
from harness.programs import ProgramFailed, run

MODULES = Path(os.environ["DEPLOY_TOOLS"]) / "types/node_modules"
PACKAGES = {"keda.sh/v1alpha1": "keda", "monitoring.coreos.com/v1": "prometheus-operator"}
# JSON holds an enum's value, where TypeScript wants its member.
AS_JSON = "type Json<T> = T extends string ? `${T}` : T extends object ? { [K in keyof T]: Json<T[K]> } : T;"


def typecheck(folder, documents):
    (folder / "node_modules").symlink_to(MODULES)
    lines = [f"({json.dumps(document, indent=1)}) satisfies Json<{type_name}>;" for type_name, document in documents]
    (folder / "check.ts").write_text("\n".join([AS_JSON, *lines]))
    options = {"strict": True, "noEmit": True, "skipLibCheck": True, "module": "preserve", "target": "es2022"}
    (folder / "tsconfig.json").write_text(json.dumps({"compilerOptions": options, "files": ["check.ts"]}))
    return run(MODULES / ".bin/tsc", "--project", folder)


def typed_dashboard(document):
    return [('import("@grafana/schema").Dashboard', document)]


def typed_custom_resources():
    resources = [each for each in render(WITH_KEDA) + render(WITH_CPU) if each["kind"] in CUSTOM_KINDS]
    assert {each["kind"] for each in resources} == CUSTOM_KINDS.keys()
    template = 'import("@kubernetes-models/{package}/{apiVersion}/{kind}").I{kind}'
    return [(template.format(package=PACKAGES[each["apiVersion"]], **each), each) for each in resources]


def test_the_dashboard_and_the_custom_resources_fit_their_types(tmp_path):
    assert typecheck(tmp_path, typed_dashboard(dashboard()) + typed_custom_resources()) == ""


def test_the_types_would_refuse_a_misspelt_field(tmp_path):
    document, resources = dashboard(), typed_custom_resources()
    document["panels"][1]["fieldConfig"]["defaults"]["units"] = "s"
    for _, resource in resources:
        resource["spec"]["misspelt"] = True
    with pytest.raises(ProgramFailed) as refusal:
        typecheck(tmp_path, typed_dashboard(document) + resources)
    assert str(refusal.value).count("error TS") == 1 + len(resources)
