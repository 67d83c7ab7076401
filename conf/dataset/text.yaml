# Any labelled text file: data.texts, with data.text_column and data.label_column.
# Without one, the task is to tell a simulated filing's category from its body.
_target_: dartboard.datasets.text.build
