"""Downloads from OpenDART, the KRX Open API, Naver and Upbit, in the readers' own table schemas."""
