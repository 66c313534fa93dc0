from_file: 3PLANTED-extra-file
file_url: "PLANTED-extra-template@{{ unset_in_extra_file }}"
