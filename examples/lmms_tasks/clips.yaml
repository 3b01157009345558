# A task for lmms-eval: yes/no questions from a file with video, question and answer.
task: clips
dataset_path: json
dataset_kwargs: {data_files: {test: questions.jsonl}}
test_split: test
output_type: generate_until
doc_to_visual: video
doc_to_text: "{{question}}\nAnswer Yes or No."
doc_to_target: answer
generation_kwargs: {max_new_tokens: 1, temperature: 0}
metric_list: [{metric: exact_match, aggregation: mean, higher_is_better: true, ignore_case: true}]
