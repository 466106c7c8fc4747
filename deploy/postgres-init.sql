-- Runs once, on an empty volume. stepwell's role owns its database and is no superuser.
\getenv password DATABASE_PASSWORD
CREATE ROLE stepwell LOGIN PASSWORD :'password';
CREATE DATABASE stepwell OWNER stepwell;
