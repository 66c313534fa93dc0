database: postgres
backups: false
