PYTHON ?= python3
BIN := .venv/bin
# For `make models`: the maintainers' label maps, and a folder for what is kept between runs.
DATA ?= ../shared/data
WORK ?= work

.PHONY: demo test lint models

demo: .venv/has-engine
	$(BIN)/kneecart sample demo
	$(BIN)/kneecart segment demo/images/sample01_right.nrrd -o demo/result.seg.nrrd
	$(BIN)/kneecart measure demo/result.seg.nrrd --image demo/images/sample01_right.nrrd -o demo/measured
	@echo "Open demo/measured/report.html, or load demo/result.seg.nrrd with its scan in Slicer."

test: .venv/has-tools
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

lint: .venv/has-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=KneeCartilageSeg:KneeFeatureDetect:KneeAAM $(BIN)/lint-imports

# A step is a script in tools/, and builds on the steps before it. Its stamp in $(WORK)/done lets
# an interrupted run go on; docs/rebuilding.md has the details.
DONE := $(WORK)/done
models: $(DONE)/build_bone_models
$(DONE)/build_population: $(DONE)/build_mean_knee
$(DONE)/build_auto_model: $(DONE)/build_population
$(DONE)/calibrate_doubt: $(DONE)/build_auto_model
$(DONE)/build_knn_model: $(DONE)/calibrate_doubt
$(DONE)/build_hybrid_model: $(DONE)/build_knn_model
$(DONE)/build_bone_models: $(DONE)/build_hybrid_model

$(DONE)/%: | .venv/has-models
	$(BIN)/python tools/$*.py "$(DATA)" --work "$(WORK)"
	mkdir -p $(DONE)
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-engine: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/has-tools: .venv/has-engine
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

.venv/has-models: .venv/has-engine
	$(BIN)/python -m pip install --quiet --editable ".[models]"
	touch $@
